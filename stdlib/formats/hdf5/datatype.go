package hdf5

import (
	"encoding/binary"
	"math/bits"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// The classes of datatype.
const (
	integerClass   = 0
	floatClass     = 1
	timeClass      = 2
	stringClass    = 3
	bitfieldClass  = 4
	opaqueClass    = 5
	compoundClass  = 6
	referenceClass = 7
	enumClass      = 8
	variableClass  = 9
	arrayClass     = 10
	complexClass   = 11
)

// Field is one number or string within each element of a dataset.
type Field struct {
	formats.Element
	// Suffix is what the field adds to the dataset's name: "_flow" for a member of a record, "_real" for part of a complex number.
	Suffix string
	// inHeap says that the element only points to a string.
	inHeap bool
}

// datatype is the fields that can be read of an element.
type datatype struct {
	size            int
	fields          []Field
	isReference     bool
	listsReferences bool
}

// sizeOf is the number of bytes in which HDF5 stores numbers up to a limit.
func sizeOf(limit int64) int { return (bits.Len64(uint64(limit|1))-1)/8 + 1 }

func (c *cursor) datatype(depth int) datatype {
	first, flags := c.byte(), int(c.Int(3))
	class, version := first&15, first>>4
	t := datatype{size: int(c.Int(4))}
	if t.size == 0 || depth > maxNesting {
		c.Failf("the file is damaged: a type is empty or too deeply nested")
	}
	if !c.spend(0) {
		return datatype{size: 1}
	}
	alignment := 1
	if version < 3 {
		alignment = 8
	}
	field := Field{Element: formats.Element{Size: t.size, BigEndian: flags&1 != 0}}
	switch class {
	case integerClass, bitfieldClass:
		if offset, precision := c.Int(2), int(c.Int(2)); offset == 0 && precision == 8*t.size {
			if field.Kind = formats.Unsigned; flags&8 != 0 && class == integerClass {
				field.Kind = formats.Signed
			}
		}
	case floatClass:
		const vaxOrder = 0x40
		properties := c.part(12)
		if properties.Skip(7); flags&vaxOrder == 0 && properties.byte() == map[int]int{2: 10, 4: 23, 8: 52}[t.size] {
			field.Kind = formats.Float
		}
	case timeClass:
		c.Skip(2)
	case stringClass:
		field.Kind = formats.Chars
	case opaqueClass:
		c.Skip(int64(flags & 0xff))
	case compoundClass:
		for range flags & 0xffff {
			c.member(&t, version, alignment, depth)
		}
	case referenceClass:
		t.isReference = flags&15 == 0
	case enumClass:
		t.include(c.datatype(depth+1), 0, "")
		for range flags & 0xffff {
			c.text(alignment)
		}
		c.Skip(int64(flags & 0xffff * t.size))
	case variableClass:
		if base := c.datatype(depth + 1); t.size == 8+c.r.offsetSize {
			if t.listsReferences = base.isReference; flags&15 == 1 {
				field.Kind, field.inHeap = formats.Chars, true
			}
		}
	case arrayClass:
		if rank := int64(c.byte()); version < 3 {
			c.Skip(3 + 8*rank)
		} else {
			c.Skip(4 * rank)
		}
		c.datatype(depth + 1)
	case complexClass:
		part := c.datatype(depth + 1)
		t.include(part, 0, "_real")
		t.include(part, part.size, "_imag")
	default:
		c.Failf("the class of type %d is unknown", class)
	}
	if field.Readable() {
		t.fields = append(t.fields, field)
	}
	if len(t.fields) == 2 && t.fields[0].Suffix == "_r" && t.fields[1].Suffix == "_i" { // h5py's complex numbers
		t.fields[0].Suffix, t.fields[1].Suffix = "_real", "_imag"
	}
	return t
}

func (c *cursor) member(t *datatype, version, alignment, depth int) {
	name, offsetSize, isArray := c.text(alignment), 4, false
	if version >= 3 {
		offsetSize = sizeOf(int64(t.size))
	}
	offset := int(c.Int(offsetSize))
	if version == 1 {
		isArray = c.part(28).byte() != 0
	}
	if member := c.datatype(depth + 1); !isArray {
		t.include(member, offset, "_"+name)
	}
}

// include adds the fields of a type that lies at an offset within this one.
func (t *datatype) include(inner datatype, offset int, suffix string) {
	for _, field := range inner.fields {
		field.Suffix, field.Before = suffix+field.Suffix, offset+field.Before
		if field.After = t.size - field.Before - field.Size; field.After >= 0 {
			t.fields = append(t.fields, field)
		}
	}
}

func (f Field) allocate(v *plugins.Variable, count int) {
	if f.IsText() {
		v.Text = make([]string, count)
	} else {
		v.Values = make([]float64, count)
	}
}

// decode puts one field of some elements into a variable, from a position on.
func (r *reader) decode(f Field, into *plugins.Variable, at int, data []byte) {
	stride := f.Stride()
	if !f.IsText() {
		f.Decode(into.Values[at:][:len(data)/stride], data)
		return
	}
	for i := range len(data) / stride {
		if element := data[i*stride:]; f.inHeap {
			into.Text[at+i] = formats.Unpadded(r.heapObject(element[f.Before:][:f.Size]))
		} else {
			into.Text[at+i] = f.Text(element)
		}
	}
}

// heapObject follows an element of variable length into the global heap.
func (r *reader) heapObject(element []byte) string {
	if len(element) < 8 || binary.LittleEndian.Uint32(element) == 0 {
		return ""
	}
	var address [8]byte
	copy(address[:], element[4:len(element)-4])
	at, index := int64(binary.LittleEndian.Uint64(address[:])), int64(binary.LittleEndian.Uint32(element[len(element)-4:]))
	if r.collections[at] == nil {
		r.collections[at] = r.collection(at)
	}
	object, ok := r.collections[at][index]
	if !ok {
		r.at(at).Failf("the file is damaged: object %d is missing from a heap", index)
	}
	return object
}

func (r *reader) collection(address int64) map[int64]string {
	c := r.open(address, "GCOL")
	c.Skip(3)
	c = r.at(address).part(c.length())
	c.spend(c.Left())
	const headerSize = 16 // of the collection, and of each object
	c.Skip(headerSize)
	objects := map[int64]string{}
	for c.Left() >= headerSize {
		header := c.part(headerSize)
		index := header.Int(2)
		if index == 0 { // the free space
			break
		}
		header.Skip(6)
		length := header.length()
		objects[index] = string(c.Bytes(length))
		c.Skip(min(-length&7, c.Left()))
	}
	return objects
}
