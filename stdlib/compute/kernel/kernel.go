package kernel

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"
)

// Float is a precision.
type Float interface{ float32 | float64 }

// Options say how to compile.
type Options struct {
	// Backend is Default if empty.
	Backend Backend
	// FlushSubnormals lets machine code treat subnormal numbers as zero. Some processors are very slow on them.
	FlushSubnormals bool
}

// Kernel is a compiled sequence of steps. It is safe for concurrent use.
type Kernel[T Float] struct {
	// lengths are the least lengths of the bases.
	lengths     []int
	interpreted *sync.Pool // of functions, which each have their own working memory

	code      []byte
	constants []uint64
	spills    *sync.Pool // of *[]T, if registers ran out
	flush     bool
}

// The machine code finds its own constants and spill area after the caller's bases.
const (
	constantBase = MaxBases + iota
	spillBase
	tableLength
)

// Compile prepares the steps to run in order. Unless the back end is the
// interpreter, Map.Cols, Product.N and Outer.K must be multiples of Pad.
func Compile[T Float](options Options, steps ...Step) (*Kernel[T], error) {
	k := &Kernel[T]{flush: options.FlushSubnormals}
	size := int(unsafe.Sizeof(T(0)))
	var invalid error
	for _, step := range steps {
		step.reach(func(ref Ref, rows, cols int) {
			end := ref.at(rows-1, cols-1) + 1
			span := max(end, rows*ref.RowStride)
			if _, elementwise := step.(Map); elementwise { // which may start anywhere, and walk any number of rows
				span = max(cols, ref.RowStride)
			}
			if min(rows, cols) < 1 || min(ref.Base, ref.Offset, ref.RowStride) < 0 || ref.Base >= MaxBases || span*size >= 1<<31 || rows >= 1<<31 {
				invalid = fmt.Errorf("a kernel cannot address a %d x %d matrix at %+v", rows, cols, ref)
				return
			}
			k.lengths = append(k.lengths, make([]int, max(0, ref.Base+1-len(k.lengths)))...)
			k.lengths[ref.Base] = max(k.lengths[ref.Base], end)
		})
	}
	if invalid != nil {
		return nil, invalid
	}
	if options.Backend == "" {
		options.Backend = Default()
	}
	if options.Backend == Interpreter {
		k.interpreted = &sync.Pool{New: func() any { return interpret[T](steps) }}
		return k, nil
	}
	g := newGenerator(options.Backend, size)
	if err := g.program(steps); err != nil {
		return nil, err
	}
	code, err := mapExecutable(g.code)
	if err != nil {
		return nil, fmt.Errorf("mapping machine code: %w", err)
	}
	k.code, k.constants = code, g.constants
	runtime.AddCleanup(k, unmapExecutable, code)
	if slots := g.spillSlots; slots > 0 {
		k.spills = &sync.Pool{New: func() any { return new(Aligned[T](slots * Pad)) }}
	}
	return k, nil
}

// Run runs the steps on the given slices. It checks their lengths first, since a fault in machine code would end the process.
func (k *Kernel[T]) Run(bases ...[]T) {
	var table [tableLength]unsafe.Pointer
	for i := range k.lengths {
		table[i] = k.address(i, bases[i])
	}
	if k.interpreted != nil {
		run := k.interpreted.Get().(func([MaxBases][]T))
		var all [MaxBases][]T
		copy(all[:], bases)
		run(all)
		k.interpreted.Put(run)
		return
	}
	table[constantBase] = unsafe.Pointer(unsafe.SliceData(k.constants))
	if k.spills != nil {
		area := k.spills.Get().(*[]T)
		defer k.spills.Put(area)
		table[spillBase] = unsafe.Pointer(unsafe.SliceData(*area))
	}
	call(&k.code[0], &table, k.flush)
	runtime.KeepAlive(k)
}

func (k *Kernel[T]) address(index int, base []T) unsafe.Pointer {
	if index < len(k.lengths) && len(base) < k.lengths[index] {
		panic(shortBase{index, len(base), k.lengths[index]})
	}
	return unsafe.Pointer(unsafe.SliceData(base))
}

type shortBase struct{ index, has, needs int }

func (s shortBase) Error() string {
	return fmt.Sprintf("kernel: base %d has %d elements and needs %d", s.index, s.has, s.needs)
}

// Recur runs the steps many times, setting up only once. After each run, the base moving goes on by a stride, and the bases from and to change places.
func (k *Kernel[T]) Recur(count, moving, stride, from, to int, bases ...[]T) {
	var table [tableLength]unsafe.Pointer
	for i, base := range bases {
		table[i] = k.address(i, base)
	}
	k.address(from, bases[to])
	k.address(to, bases[from])
	table[constantBase] = unsafe.Pointer(unsafe.SliceData(k.constants))
	if k.spills != nil {
		area := k.spills.Get().(*[]T)
		defer k.spills.Put(area)
		table[spillBase] = unsafe.Pointer(unsafe.SliceData(*area))
	}
	whole := bases[moving]
	for turn := range count {
		if rest := whole[turn*stride:]; k.interpreted == nil {
			table[moving] = k.address(moving, rest)
			call(&k.code[0], &table, k.flush)
			table[from], table[to] = table[to], table[from]
		} else {
			bases[moving] = rest
			k.Run(bases...)
			bases[from], bases[to] = bases[to], bases[from]
		}
	}
	runtime.KeepAlive(k)
}

// Aligned allocates zeros that start on a cache line, where vectors load fastest.
func Aligned[T Float](length int) []T {
	const line = 64
	size := int(unsafe.Sizeof(T(0)))
	buffer := make([]T, length+line/size)
	skip := int(-uintptr(unsafe.Pointer(&buffer[0]))%line) / size
	return buffer[skip : skip+length : skip+length]
}
