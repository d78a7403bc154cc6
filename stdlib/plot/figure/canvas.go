package figure

import (
	"bytes"
	"image"
	"image/color"
	imagedraw "image/draw"
	"image/png"
	"math"
	"strings"
	"sync"
	"unicode"

	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Lengths are in points.
const (
	tickSize  = 8.0
	labelSize = 9.0
	titleSize = 11.0
	capHeight = 0.72 // of the type size
)

// raise switches between the baseline and superscripts within a text. The font lacks most superscript characters.
const (
	raise       = "\ue000"
	raisedScale = 0.72
)

// Raised marks text as a superscript.
func Raised(text string) string { return raise + strings.ReplaceAll(text, "-", "−") + raise }

// The root package of gonum/plot is not imported: it links twelve fonts and parses them at start-up.
var typeface = sync.OnceValue(func() *opentype.Font {
	parsed, err := opentype.Parse(liberationsansregular.TTF)
	if err != nil {
		panic(err)
	}
	return parsed
})

func face(size float64) font.Face {
	return font.Face{Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: vg.Length(size)}, Face: typeface()}
}

// runs visits the stretches of a text that share a size, and gives its width.
func runs(text string, size float64, visit func(run string, f font.Face, x, y float64)) (width float64) {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) { // XML forbids them
			return ' '
		}
		return r
	}, text)
	for i, run := range strings.Split(text, raise) {
		f, y := face(size), 0.0
		if i%2 == 1 {
			f, y = face(size*raisedScale), size*0.38
		}
		if trimmed := strings.TrimLeft(run, " "); visit != nil && trimmed != "" { // SVG drops leading spaces
			visit(trimmed, f, width+float64(f.Width(run[:len(run)-len(trimmed)])), y)
		}
		width += float64(f.Width(run))
	}
	return width
}

func textWidth(text string, size float64) float64 { return runs(text, size, nil) }

// shorten cuts a text to fit a width.
func shorten(text string, size, width float64) string {
	if textWidth(text, size) <= width {
		return text
	}
	letters := []rune(text)
	letters = letters[:min(len(letters), 300)]
	for len(letters) > 1 && textWidth(string(letters)+"…", size) > width {
		letters = letters[:len(letters)-1]
	}
	return string(letters) + "…"
}

// box is a rectangle, with y upwards.
type box struct{ left, bottom, right, top float64 }

func (b box) width() float64  { return b.right - b.left }
func (b box) height() float64 { return b.top - b.bottom }

func (b box) corners() []vg.Point {
	return []vg.Point{point(b.left, b.bottom), point(b.right, b.bottom), point(b.right, b.top), point(b.left, b.top)}
}

func (b box) rectangle() vg.Rectangle {
	return vg.Rectangle{Min: point(b.left, b.bottom), Max: point(b.right, b.top)}
}

func point(x, y float64) vg.Point { return vg.Point{X: vg.Length(x), Y: vg.Length(y)} }

// canvas is a page in either format.
type canvas struct {
	draw.Canvas
	// pixel is the side of one pixel. In SVG it is still the resolution of fields and of long lines.
	pixel float64
	// Exactly one of these is set.
	raster *vgimg.Canvas
	vector *vgsvg.Canvas
}

func newCanvas(width, height float64, page Page) *canvas {
	c := &canvas{pixel: float64(vg.Inch) / float64(page.DPI)}
	w, h := vg.Length(c.snap(width)), vg.Length(c.snap(height))
	if page.SVG {
		c.vector = vgsvg.New(w, h)
		c.Canvas = draw.New(c.vector)
		c.FillPolygon(color.White, box{0, 0, float64(w), float64(h)}.corners())
	} else {
		c.raster = vgimg.NewWith(vgimg.UseWH(w, h), vgimg.UseDPI(page.DPI))
		c.Canvas = draw.New(c.raster)
	}
	return c
}

func (c *canvas) pixels(length float64) int   { return int(math.Round(length / c.pixel)) }
func (c *canvas) snap(length float64) float64 { return float64(c.pixels(length)) * c.pixel }

func (c *canvas) snapped(b box) box {
	return box{c.snap(b.left), c.snap(b.bottom), c.snap(b.right), c.snap(b.top)}
}

func (c *canvas) encode() ([]byte, error) {
	var out bytes.Buffer
	if c.raster != nil {
		err := png.Encode(&out, c.raster.Image())
		return out.Bytes(), err
	}
	_, err := c.vector.WriteTo(&out)
	// vgsvg has no settings for these. Users' text cannot match, as its quotes and brackets are escaped.
	return []byte(strings.NewReplacer(
		`<svg `, `<svg stroke-linejoin="round" font-family="Liberation Sans, Arial, Helvetica, sans-serif" `,
		`"font-family:Liberation Sans;font-variant:normal;font-weight:normal;font-style:normal;`, `"`,
		`"data:image/jpg`, `"data:image/png`,
	).Replace(out.String())), err
}

// Where a text lies against its anchor.
const (
	fromLeft = 0.0
	centred  = 0.5
)

// text writes with the middle of its capitals at y.
func (c *canvas) text(text string, size, x, y, align float64) {
	c.SetColor(ink)
	x, y = x-align*textWidth(text, size), y-size*capHeight/2
	runs(text, size, func(run string, f font.Face, dx, dy float64) { c.FillString(f, point(x+dx, y+dy), run) })
}

// upright writes upwards, centred on the point.
func (c *canvas) upright(text string, size, x, y float64) {
	c.Push()
	defer c.Pop()
	c.Translate(point(x, y))
	c.Rotate(math.Pi / 2)
	c.text(text, size, 0, 0, centred)
}

func (c *canvas) rule(colour color.Color, x0, y0, x1, y1 float64) {
	c.StrokeLine2(draw.LineStyle{Color: colour, Width: 0.5}, vg.Length(x0), vg.Length(y0), vg.Length(x1), vg.Length(y1))
}

func (c *canvas) outline(b box) {
	c.StrokeLines(draw.LineStyle{Color: ink, Width: 0.5}, append(b.corners(), b.corners()[0]))
}

func (c *canvas) dot(colour color.Color, radius float64, at vg.Point) {
	c.DrawGlyphNoClip(draw.GlyphStyle{Color: colour, Radius: vg.Length(radius), Shape: draw.CircleGlyph{}}, at)
}

// paint fills a box that lies on whole pixels, asking for each row of them from the bottom up.
func (c *canvas) paint(b box, palette color.Palette, row func(y int, indices []uint8)) {
	w, h := c.pixels(b.width()), c.pixels(b.height())
	picture := image.NewPaletted(image.Rect(0, 0, w, h), palette)
	for y := range h {
		row(y, picture.Pix[(h-1-y)*w:][:w])
	}
	if c.raster == nil {
		c.DrawImage(b.rectangle(), picture)
		return
	}
	page := c.raster.Image() // DrawImage would resample it
	corner := image.Pt(c.pixels(b.left), page.Bounds().Dy()-c.pixels(b.top))
	imagedraw.Draw(page, picture.Rect.Add(corner), picture, image.Point{}, imagedraw.Over)
}
