// Package gmsh reads Gmsh's MSH files, versions 2.2, 4.1 and 4.2, as text or binary.
package gmsh

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 256 << 20

// Mesh is the nodes and elements of a file.
type Mesh struct {
	Nodes    [][3]float64
	Elements []Element
}

// Element is a point, a line, a face or a cell.
type Element struct {
	*Kind
	// Nodes are positions in Mesh.Nodes, corners first.
	Nodes []int
	// Groups are the physical groups that hold it: their names, or else their numbers.
	Groups []string
}

// Dimensions is the highest dimension of any element.
func (m *Mesh) Dimensions() (highest int) {
	for _, e := range m.Elements {
		highest = max(highest, e.Dimensions)
	}
	return highest
}

// Is reports whether a text starts as an MSH file does.
func Is(opening string) bool {
	return strings.HasPrefix(opening, "$MeshFormat") || strings.HasPrefix(opening, "$Comments")
}

// tag numbers an entity or a physical group among those of its dimension.
type tag struct{ dimensions, number int }

type parser struct {
	reader
	Mesh
	// blocks says that nodes and elements come in blocks, as from version 4 on.
	blocks bool
	// embeds says that an entity lists those embedded in it, as from version 4.2 on.
	embeds    bool
	names     map[tag]string
	entities  map[tag][]int
	positions map[int]int
	// groups has the numbers of each element's physical groups.
	groups [][]int
}

// Parse reads a whole file.
func Parse(data []byte) (*Mesh, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the file is over the limit of %d MiB for a mesh", MaxBytes>>20)
	}
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if opening := bytes.TrimSpace(data); !Is(string(opening[:min(len(opening), 16)])) {
		return nil, fmt.Errorf("this is not a Gmsh mesh (.msh), which starts with $MeshFormat: it starts with %.24q", data)
	}
	p := &parser{reader: reader{data: data}, names: map[tag]string{}, entities: map[tag][]int{}, positions: map[int]int{}}
	for p.skipSpace(); p.err == nil && p.at < len(data); p.skipSpace() {
		p.readSection()
	}
	if p.err != nil {
		return nil, p.err
	} else if len(p.Elements) == 0 {
		return nil, errors.New("the file has no elements: mesh the model before saving it")
	}
	for i := range p.Elements {
		e := &p.Elements[i]
		for _, number := range p.groups[i] {
			name := p.names[tag{e.Dimensions, max(number, -number)}] // a sign gives only an orientation
			if name == "" {
				name = strconv.Itoa(max(number, -number))
			}
			if !slices.Contains(e.Groups, name) {
				e.Groups = append(e.Groups, name)
			}
		}
	}
	return &p.Mesh, nil
}

func (p *parser) readSection() {
	p.section = ""
	heading := p.line()
	if heading[0] != '$' {
		p.fail("%.24q is not the heading of a section", heading)
		return
	}
	p.section = heading
	end := "$End" + heading[1:]
	switch {
	case heading == "$MeshFormat":
		p.readFormat()
	case heading == "$PhysicalNames":
		p.readNames()
	case heading == "$Entities":
		p.readEntities()
	case heading == "$PartitionedEntities":
		p.fail("the mesh is partitioned: save it whole")
	case heading == "$Nodes" && p.blocks:
		p.readNodeBlocks()
	case heading == "$Nodes":
		p.readNodeList()
	case heading == "$Elements" && p.blocks:
		p.readElementBlocks()
	case heading == "$Elements":
		p.readElementList()
	default:
		p.at += max(0, bytes.Index(p.data[p.at:], []byte(end)))
	}
	if found := p.word(); p.err == nil && string(found) != end {
		p.fail("%s should follow, not %.24q", end, found)
	}
}

func (p *parser) readFormat() {
	version, binary, width := string(p.word()), p.textInteger(), p.textInteger()
	p.embeds = version == "4.2"
	if p.blocks = version == "4.1" || p.embeds; !p.blocks && !slices.Contains([]string{"2", "2.0", "2.1", "2.2"}, version) {
		p.fail("version %.8s cannot be read: save the mesh as version 4.1 or 2.2", version)
	}
	if binary != 0 {
		p.line()
		if p.binary = true; width != 8 || p.integer() != 1 {
			p.fail("a binary file must come from a 64-bit little-endian machine: save the mesh as text")
		}
	}
}

func (p *parser) readNames() {
	for range p.bounded(p.textInteger()) {
		group := tag{p.textInteger(), p.textInteger()}
		p.names[group] = strings.Trim(p.line(), `"`)
	}
}

func (p *parser) readEntities() {
	integers := func() []int {
		list := make([]int, p.count())
		for i := range list {
			list[i] = p.integer()
		}
		return list
	}
	for dimensions, count := range []int{p.count(), p.count(), p.count(), p.count()} {
		for range count {
			entity := tag{dimensions, p.integer()}
			for range 3 * min(2, dimensions+1) { // its place, or the box around it
				p.number()
			}
			if p.entities[entity] = integers(); len(p.entities[entity]) > maxGroups {
				p.fail("an entity is in more than %d physical groups", maxGroups)
			}
			if dimensions > 0 {
				integers() // what bounds it
			}
			if dimensions > 0 && p.embeds {
				for range 2 * p.count() {
					p.integer()
				}
			}
		}
	}
}

// maxGroups is the most physical groups that one element may be in.
const maxGroups = 32

func (p *parser) addNode(number int) {
	node := [3]float64{p.number(), p.number(), p.number()}
	if _, repeated := p.positions[number]; repeated {
		p.fail("node %d is given twice", number)
	} else if sum := node[0] + node[1] + node[2]; sum-sum != 0 {
		p.fail("node %d lies at %v", number, node)
	}
	if p.err == nil {
		p.positions[number], p.Nodes = len(p.Nodes), append(p.Nodes, node)
	}
}

func (p *parser) readNodeList() {
	count := p.bounded(p.textInteger())
	p.line()
	for i := 0; i < count && p.err == nil; i++ {
		p.addNode(p.integer())
	}
}

// eachBlock reads the counts that open the nodes or the elements, and then the heading of each block.
func (p *parser) eachBlock(read func(entity tag, kind, count int)) {
	blocks, total, _, _ := p.count(), p.count(), p.size(), p.size()
	for i := 0; i < blocks && p.err == nil; i++ {
		entity, kind, count := tag{p.integer(), p.integer()}, p.integer(), p.count()
		read(entity, kind, count)
		total -= count
	}
	if total != 0 {
		p.fail("the blocks do not add up to the count in the first line")
	}
}

func (p *parser) readNodeBlocks() {
	p.eachBlock(func(entity tag, parametric, count int) {
		numbers := make([]int, count)
		for i := range numbers {
			numbers[i] = p.size()
		}
		for _, number := range numbers {
			p.addNode(number)
			for i := 0; parametric != 0 && i < min(entity.dimensions, 3); i++ {
				p.number()
			}
		}
	})
}

func (p *parser) readElement(number, kind int, next func() int) Element {
	layout, ok := layouts[kind]
	if !ok {
		p.fail("element %d is of type %d, which cannot be read: mesh with an order of 1 or 2", number, kind)
	}
	e := Element{Kind: layout.Kind, Nodes: make([]int, layout.nodes)}
	for i := range e.Nodes {
		node := next()
		if e.Nodes[i], ok = p.positions[node]; !ok {
			p.fail("element %d has the node %d, which the file does not give", number, node)
		}
	}
	return e
}

func (p *parser) readElementBlocks() {
	p.eachBlock(func(entity tag, kind, count int) {
		for i := 0; i < count && p.err == nil; i++ {
			p.Elements, p.groups = append(p.Elements, p.readElement(p.size(), kind, p.size)), append(p.groups, p.entities[entity])
		}
	})
}

// readElementList joins the copies of an element, which version 2 writes once for each of its groups.
func (p *parser) readElementList() {
	count := p.bounded(p.textInteger())
	p.line()
	type identity struct {
		*Kind
		corners [8]int
	}
	seen := map[identity]int{}
	var kind, tags, run int
	for ; count > 0 && p.err == nil; count, run = count-1, run-1 {
		if p.binary && run <= 0 {
			kind, run, tags = p.integer(), p.integer(), p.bounded(p.integer())
		}
		number, group := p.integer(), 0
		if !p.binary {
			kind, tags = p.integer(), p.bounded(p.integer())
		}
		for i := range tags {
			if value := p.integer(); i == 0 {
				group = value
			}
		}
		e := p.readElement(number, kind, p.integer)
		if p.err != nil {
			return
		}
		key := identity{Kind: e.Kind}
		slices.Sort(key.corners[:copy(key.corners[:], e.Nodes[:e.Corners])])
		at, ok := seen[key]
		if !ok {
			at, seen[key] = len(p.Elements), len(p.Elements)
			p.Elements, p.groups = append(p.Elements, e), append(p.groups, nil)
		}
		if group != 0 && !slices.Contains(p.groups[at], group) {
			if p.groups[at] = append(p.groups[at], group); len(p.groups[at]) > maxGroups {
				p.fail("element %d is in more than %d physical groups", number, maxGroups)
			}
		}
	}
}
