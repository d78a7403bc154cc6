package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/plugins"
)

const (
	generationsOfEpoch = 40
	// boxesOfFront sets the default resolution.
	boxesOfFront    = 200
	mostPopulation  = 256
	crossoverIndex  = 15
	mutationIndex   = 20
	epochsOfQuiet   = 2
	quietShareOfNew = 0.1
)

// nsga is ε-NSGA-II (Kollat and Reed 2006): NSGA-II with an archive that keeps one point
// in each undominated box, and restarts from that archive with a population to suit its size.
type nsga struct {
	// Population is ordered from best to worst, by rank and then by crowding.
	Population, Archive []Member
	// Epsilon is nil during a first epoch that finds the objectives' scales.
	Epsilon []float64
	// Entered counts the boxes that the archive gained in this epoch, and Quiet the epochs in a row that gained few.
	Size, Generation, Entered, Quiet int
}

func dominates(a, b []float64) bool {
	for j := range a {
		if a[j] > b[j] {
			return false
		}
	}
	return !slices.Equal(a, b)
}

func (n *nsga) next(s *Search, told []Member) [][]float64 {
	if told == nil {
		n.Size, n.Epsilon = max(s.Population, 32), s.Epsilon
		return s.hypercube(screened * n.Size)
	}
	told = slices.DeleteFunc(told, Member.Failed)
	for _, member := range told {
		n.offer(member)
	}
	n.Population = fittest(append(n.Population, told...), n.Size)
	if n.Generation++; n.Generation%generationsOfEpoch == 0 {
		return n.restart(s)
	}
	if len(n.Population) == 0 {
		return s.hypercube(n.Size)
	}
	points := make([][]float64, n.Size)
	for i := range points {
		winner := func() []float64 {
			return n.Population[min(s.random.IntN(len(n.Population)), s.random.IntN(len(n.Population)))].Point
		}
		points[i] = offspring(s, winner(), winner())
	}
	return points
}

func (n *nsga) restart(s *Search) [][]float64 {
	if n.Epsilon == nil && len(n.Population) > 0 {
		front := n.front()
		low, high := extent(front)
		for j := range low {
			n.Epsilon = append(n.Epsilon, cmp.Or(max(high[j]-low[j], math.Abs(low[j]))/boxesOfFront, 1e-12))
		}
		for _, member := range front {
			n.offer(member)
		}
	}
	if n.Quiet++; float64(n.Entered) > quietShareOfNew*float64(len(n.Archive)) {
		n.Quiet = 0
	}
	if n.Quiet >= epochsOfQuiet {
		s.Stopped = "the front had stopped moving"
	}
	n.Entered, n.Size = 0, max(s.Population, min(32*(len(n.Archive)/8+1), mostPopulation))
	n.Population = slices.Clone(n.Archive)
	return s.hypercube(max(n.Size-len(n.Archive), n.Size/2))
}

// box is the corner of a member's box, in boxes, and the square of its distance from there.
func (n *nsga) box(member Member) (corner []float64, distance float64) {
	for j, loss := range member.Losses {
		at := loss / n.Epsilon[j]
		corner = append(corner, math.Floor(at))
		distance += (at - corner[j]) * (at - corner[j])
	}
	return corner, distance
}

// compareBoxes reports whether a member's box is anywhere better, and anywhere worse, than a corner.
func (n *nsga) compareBoxes(member Member, corner []float64) (better, worse bool) {
	for j, loss := range member.Losses {
		at := math.Floor(loss / n.Epsilon[j])
		better, worse = better || at < corner[j], worse || at > corner[j]
	}
	return better, worse
}

func (n *nsga) offer(member Member) {
	if n.Epsilon == nil {
		return
	}
	corner, distance := n.box(member)
	for i, held := range n.Archive {
		if better, worse := n.compareBoxes(held, corner); !worse {
			if !better {
				if _, heldDistance := n.box(held); distance < heldDistance {
					n.Archive[i] = member
				}
			}
			return
		}
	}
	n.Archive = append(slices.DeleteFunc(n.Archive, func(held Member) bool {
		better, _ := n.compareBoxes(held, corner)
		return !better
	}), member)
	n.Entered++
}

func (n *nsga) front() []Member {
	if n.Epsilon != nil {
		return slices.Clone(n.Archive)
	}
	front, _ := undominated(n.Population)
	return front
}

// undominated splits members, of which those with the same losses count as one.
func undominated(members []Member) (front, rest []Member) {
	members = slices.Clone(members)
	slices.SortStableFunc(members, func(a, b Member) int { return slices.Compare(a.Losses, b.Losses) })
	for _, member := range slices.CompactFunc(members, func(a, b Member) bool { return slices.Equal(a.Losses, b.Losses) }) {
		// In this order, only an earlier member can dominate.
		if slices.ContainsFunc(front, func(other Member) bool { return dominates(other.Losses, member.Losses) }) {
			rest = append(rest, member)
		} else {
			front = append(front, member)
		}
	}
	return front, rest
}

// fittest orders members by rank, and within a rank from the least crowded, and keeps the first.
func fittest(members []Member, count int) (kept []Member) {
	for len(members) > 0 && len(kept) < count {
		var front []Member
		front, members = undominated(members)
		room, order := make([]float64, len(front)), plugins.Positions(len(front))
		low, high := extent(front)
		for j := range low {
			slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(front[a].Losses[j], front[b].Losses[j]) })
			room[order[0]], room[order[len(order)-1]] = math.Inf(1), math.Inf(1)
			for i := 1; i < len(order)-1 && high[j] > low[j]; i++ {
				room[order[i]] += (front[order[i+1]].Losses[j] - front[order[i-1]].Losses[j]) / (high[j] - low[j])
			}
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(room[b], room[a]) })
		for _, i := range order[:min(len(order), count-len(kept))] {
			kept = append(kept, front[i])
		}
	}
	return kept
}

func extent(members []Member) (low, high []float64) {
	low, high = slices.Clone(members[0].Losses), slices.Clone(members[0].Losses)
	for _, member := range members {
		for j, loss := range member.Losses {
			low[j], high[j] = min(low[j], loss), max(high[j], loss)
		}
	}
	return low, high
}

// offspring applies simulated binary crossover and polynomial mutation.
func offspring(s *Search, mother, father []float64) []float64 {
	child := slices.Clone(mother)
	for j := range child {
		if s.random.IntN(2) == 0 {
			spread := math.Pow(1-s.random.Float64(), s.sign()/(crossoverIndex+1))
			child[j] = (mother[j] + father[j] + s.sign()*spread*(mother[j]-father[j])) / 2
		}
		if s.random.IntN(s.Size) == 0 {
			child[j] += s.sign() * (1 - math.Pow(s.random.Float64(), 1.0/(mutationIndex+1)))
		}
		child[j] = clip(child[j])
	}
	return child
}

func (s *Search) sign() float64 { return float64(2*s.random.IntN(2) - 1) }

// Front gives the best trade-offs that were found, in order of the first loss, and the position
// of the compromise: the one nearest to the best of every objective, each scaled to its range
// on the front. A search with one objective has one member, and one whose points all failed has none.
func (s *Search) Front() (front []Member, compromise int) {
	if s.Best.Failed() {
		return nil, 0
	}
	n, several := s.method.(*nsga)
	if !several {
		return []Member{s.Best}, 0
	}
	front = n.front()
	slices.SortStableFunc(front, byLoss)
	low, high := extent(front)
	least := math.Inf(1)
	for i, member := range front {
		distance := 0.0
		for j, loss := range member.Losses {
			distance = math.Hypot(distance, (loss-low[j])/cmp.Or(high[j]-low[j], 1))
		}
		if distance < least {
			least, compromise = distance, i
		}
	}
	return front, compromise
}
