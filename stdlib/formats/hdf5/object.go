package hdf5

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// The types of message in an object's header.
const (
	dataspaceMessage     = 0x01
	linkInfoMessage      = 0x02
	datatypeMessage      = 0x03
	oldFillMessage       = 0x04
	fillMessage          = 0x05
	linkMessage          = 0x06
	externalMessage      = 0x07
	layoutMessage        = 0x08
	filtersMessage       = 0x0b
	attributeMessage     = 0x0c
	continuationMessage  = 0x10
	symbolTableMessage   = 0x11
	attributeInfoMessage = 0x15

	sharedFlag = 2
)

type message struct {
	*cursor
	isShared bool
}

// object is the messages of one header, by type.
type object map[int][]message

func (r *reader) object(address int64) object {
	c := r.at(address)
	isNew, hasOrder := c.clone().byte() != 1, false
	var blocks []*cursor
	if isNew {
		c = r.open(address, "OHDR")
		flags := c.byte()
		c.Skip(int64(flags&0x20/2 + flags&0x10/4)) // times, and the limits of compact storage
		blocks, hasOrder = append(blocks, c.part(c.Int(1<<(flags&3)))), flags&4 != 0
	} else {
		c.Skip(8)
		length := c.Int(4)
		c.Skip(4)
		blocks = append(blocks, c.part(length))
	}
	typeSize, spare := 2, 3
	if isNew {
		if typeSize, spare = 1, 0; hasOrder {
			spare = 2
		}
	}
	o := object{}
	for i := 0; i < len(blocks); i++ {
		for c := blocks[i]; c.Left() >= int64(typeSize+3+spare); {
			kind, length, flags := int(c.Int(typeSize)), c.Int(2), c.byte()
			c.Skip(int64(spare))
			body := c.part(length)
			c.spend(4 * length)
			if kind == continuationMessage {
				next := r.at(body.address()).part(body.length())
				if isNew {
					next.Expect("OCHK")
					next = next.part(next.Left() - 4) // less the checksum
				}
				blocks = append(blocks, next)
			} else if kind != 0 {
				o[kind] = append(o[kind], message{body, flags&sharedFlag != 0})
			}
		}
	}
	return o
}

// first is the first message of a type, or nil.
func (o object) first(kind int) *cursor {
	if len(o[kind]) == 0 {
		return nil
	}
	return o[kind][0].resolved(kind)
}

// resolved is the message, or the one in another object that it stands for.
func (m message) resolved(kind int) *cursor {
	c := m.clone()
	if !m.isShared {
		return c
	}
	switch version, place := c.byte(), c.byte(); {
	case version == 1:
		c.Skip(int64(6 + c.r.lengthSize))
	case version == 3 && place == 1:
		c.Failf("the file keeps a table of shared messages, which is not supported; rewrite it with h5repack")
	}
	if found := c.r.object(c.address())[kind]; len(found) > 0 && !found[0].isShared {
		return found[0].cursor
	}
	c.Failf("the file is damaged: a shared message is missing")
	return c
}

// all gives the messages of a type: those in the header, and those in the dense storage
// that a message of another type describes.
func (o object) all(kind, infoKind int) []*cursor {
	var all []*cursor
	for _, m := range o[kind] {
		all = append(all, m.resolved(kind))
	}
	info := o.first(infoKind)
	if info == nil {
		return all
	}
	// The index's records start with a hash for links, and with the heap ID for attributes.
	counterSize, idAt := int64(2), int64(0)
	if kind == linkMessage {
		counterSize, idAt = 8, 4
	}
	if info.Skip(1); info.byte()&1 != 0 {
		info.Skip(counterSize)
	}
	if heapAddress, index := info.address(), info.address(); heapAddress != undefined {
		heap := info.r.fractalHeap(heapAddress)
		info.r.newTree(index, func(record *cursor) {
			record.Skip(idAt)
			all = append(all, heap.object(record))
		})
	}
	return all
}

type link struct {
	name string
	// address is undefined for a soft or external link.
	address, order int64
}

func (o object) links() []link {
	var links []link
	if table := o.first(symbolTableMessage); table != nil {
		links = table.r.symbols(table.address(), table.address())
	}
	for _, c := range o.all(linkMessage, linkInfoMessage) {
		c.Skip(1)
		flags, l := c.byte(), link{address: undefined}
		isHard := flags&8 == 0 || c.byte() == 0
		if flags&4 != 0 {
			l.order = c.Int(8)
		}
		c.Skip(int64(flags >> 4 & 1))
		if l.name = formats.Unpadded(string(c.Bytes(c.Int(1 << (flags & 3))))); isHard {
			l.address = c.address()
		}
		links = append(links, l)
	}
	slices.SortFunc(links, func(a, b link) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.name, b.name)) })
	return links
}

// symbols lists a group of the old kind.
func (r *reader) symbols(tree, localHeap int64) (links []link) {
	heap := r.open(localHeap, "HEAP")
	heap.Skip(int64(3 + 2*r.lengthSize))
	names := heap.address()
	r.oldTree(tree, int64(r.lengthSize), maxNesting, nil, func(_ *cursor, child int64) {
		c := r.open(child, "SNOD")
		c.Skip(1)
		for range c.Count(2, 24) {
			links = append(links, link{name: r.at(names + c.length()).text(1), address: c.address()})
			c.Skip(24)
		}
	})
	return links
}

// Attribute is a piece of metadata. One of a type that has no place here is empty.
type Attribute struct {
	Kind    formats.Kind
	Numbers []float64
	// Text has several strings joined by spaces.
	Text string
	// References has, for each list of objects, the address of the first, or -1.
	References []int64
}

func (o object) attributes() map[string]Attribute {
	attrs := map[string]Attribute{}
	for _, c := range o.all(attributeMessage, attributeInfoMessage) {
		version, flags := c.byte(), c.byte()
		sizes := []int64{c.Int(2), c.Int(2), c.Int(2)}
		c.Skip(int64(version / 3))
		var parts [3]*cursor
		for i, size := range sizes {
			if version == 1 {
				size, flags = (size+7)&^7, 0
			}
			parts[i] = c.part(size)
		}
		t := message{parts[1], flags&1 != 0}.resolved(datatypeMessage).datatype(0)
		shape, _ := message{parts[2], flags&2 != 0}.resolved(dataspaceMessage).dataspace()
		attrs[parts[0].text(1)] = t.attribute(c.part(formats.Bytes(shape, t.size)))
	}
	return attrs
}

func (t datatype) attribute(c *cursor) (a Attribute) {
	for t.listsReferences && c.Left() > 0 {
		first := &cursor{formats.NewCursor(formats.InMemory([]byte(c.r.heapObject(c.Bytes(int64(t.size))))), 0, false), c.r}
		a.References = append(a.References, first.address())
	}
	if len(t.fields) != 1 || c.Err != nil {
		return a
	}
	var values plugins.Variable
	field := t.fields[0]
	field.allocate(&values, int(c.Left())/t.size)
	c.r.decode(field, &values, 0, c.Bytes(c.Left()))
	for _, text := range values.Text {
		c.spend(int64(len(text)))
	}
	if c.Err != nil {
		return a
	}
	return Attribute{Kind: field.Kind, Numbers: values.Values, Text: strings.Join(values.Text, " ")}
}

// dataspace gives a shape and its maxima. A space without any element is given as the shape [0].
func (c *cursor) dataspace() (shape, maxima []int) {
	const nullSpace = 2
	version, rank, flags, kind := c.byte(), c.byte(), c.byte(), c.byte()
	if version == 1 {
		c.Skip(4)
	} else if kind == nullSpace {
		return []int{0}, []int{0}
	}
	for range rank {
		shape = append(shape, int(c.length()))
	}
	maxima = slices.Clone(shape)
	for i := range maxima {
		if flags&1 != 0 {
			maxima[i] = int(c.length())
		}
		if maxima[i] != undefined && maxima[i] < shape[i] {
			c.Failf("the file is damaged: a dimension is longer than its own maximum")
		}
	}
	if rank > formats.MaxDimensions || formats.Bytes(shape, 1) < 0 {
		c.Failf("the file is damaged: an array has an impossible shape")
	}
	return shape, maxima
}
