// Package geotiff reads and writes GeoTIFF rasters.
package geotiff

import (
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"math"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/stdlib/formats"
)

// metadata is the XML in which GDAL keeps the names, units and packing of bands.
type metadata struct {
	XMLName xml.Name       `xml:"GDALMetadata"`
	Items   []metadataItem `xml:"Item"`
}

type metadataItem struct {
	Name   string `xml:"name,attr"`
	Sample int    `xml:"sample,attr"`
	Role   string `xml:"role,attr"`
	// Value is escaped twice, as GDAL does.
	Value string `xml:",chardata"`
}

// Parse reads the header of the file's first image. Each band is a variable over y and x.
func Parse(source *formats.Source) (*formats.Catalog, error) {
	d, err := firstDirectory(source)
	if err != nil {
		return nil, err
	}
	pixels, err := newImage(d)
	if err != nil {
		return nil, err
	}
	raster, err := place(d, pixels)
	if err != nil {
		return nil, err
	}
	catalog, err := raster.Catalog()
	if err != nil {
		return nil, err
	}
	mask, err := findMask(d, pixels, catalog)
	if err != nil {
		return nil, err
	}
	bands, err := describeBands(d, pixels)
	if err != nil {
		return nil, err
	}
	for i, b := range bands {
		err := raster.AddBand(catalog, b.name, b.units, func(rows, columns formats.Span) ([]float64, error) {
			values, err := pixels.read(i, rows, columns, b.blank)
			var shown []float64
			if err == nil && mask != nil {
				shown, err = mask.read(0, rows, columns, 0)
			}
			if err != nil {
				return nil, err
			}
			for at, value := range values {
				if values[at] = value*b.scale + b.offset; value == b.noData || shown != nil && shown[at] == 0 {
					values[at] = math.NaN()
				}
			}
			return values, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return catalog, d.Err
}

// findMask looks through the later images for one that marks the first's gaps.
func findMask(d *directory, pixels *image, catalog *formats.Catalog) (mask *image, err error) {
	const overview, transparency, mostImages = 1, 4, 64
	for i := 0; i < mostImages && d.next != 0; i++ {
		if d, err = d.following(); err != nil {
			return nil, err
		}
		switch kind := d.integer(tagSubfileType, 0); {
		case kind == transparency && mask == nil:
			if mask, err = newImage(d); err != nil {
				return nil, err
			}
			if mask.width != pixels.width || mask.height != pixels.height {
				return nil, errors.New("the mask differs in size from the image")
			}
		case kind&(overview|transparency) == 0:
			catalog.Skip("every image after the first", "only one is read; store the layers as bands")
		}
	}
	return mask, nil
}

type band struct {
	name, units           string
	scale, offset, noData float64
	// blank is what blocks that were never written hold.
	blank float64
}

func describeBands(d *directory, pixels *image) ([]band, error) {
	noData, blank := math.NaN(), 0.0
	if text := strings.TrimSpace(d.text(tagNoData)); text != "" {
		var err error
		if noData, err = strconv.ParseFloat(strings.Replace(strings.ToLower(text), "-nan", "nan", 1), 64); err != nil {
			return nil, fmt.Errorf("the code for gaps, %q, is not a number", text)
		}
		if pixels.sample.Kind == formats.Float && pixels.sample.Size == 4 {
			if math.Abs(math.Abs(noData)/math.MaxFloat32-1) < 1e-5 { // the largest float, printed with too few digits
				noData = math.Copysign(math.MaxFloat32, noData)
			}
			noData = float64(float32(noData))
		}
		blank = noData
	}
	bands := make([]band, pixels.bands)
	for i := range bands {
		bands[i] = band{scale: 1, noData: noData, blank: blank}
	}
	var described metadata
	if text := d.text(tagMetadata); text != "" {
		if err := xml.Unmarshal([]byte(text), &described); err != nil {
			return nil, fmt.Errorf("the description of the bands is damaged: %w", err)
		}
	}
	for _, item := range described.Items {
		if item.Sample < 0 || item.Sample >= len(bands) {
			continue
		}
		var err error
		switch b, value := &bands[item.Sample], strings.TrimSpace(html.UnescapeString(item.Value)); item.Role {
		case "description":
			b.name = value
		case "unittype":
			b.units = value
		case "scale":
			b.scale, err = strconv.ParseFloat(value, 64)
		case "offset":
			b.offset, err = strconv.ParseFloat(value, 64)
		}
		if err != nil {
			return nil, fmt.Errorf("the %s of band %d, %q, is not a number", item.Role, item.Sample+1, item.Value)
		}
	}
	uses := map[string]int{"": 2, "x": 2, "y": 2}
	for _, b := range bands {
		uses[b.name]++
	}
	for i, b := range bands {
		if uses[b.name] > 1 {
			if bands[i].name = fmt.Sprint("band_", i+1); len(bands) == 1 {
				bands[i].name = formats.DefaultName
			}
		}
	}
	return bands, nil
}

// place finds where the image lies. Without georeferencing, the coordinates count columns and rows.
func place(d *directory, pixels *image) (formats.Raster, error) {
	r := formats.Raster{Rows: pixels.height, Columns: pixels.width, DX: 1, DY: 1}
	keys := readKeys(d)
	r.Units, r.Attrs = keys.units(), keys.attrs()
	switch matrix, scale, tie := d.numbers(tagTransformation), d.numbers(tagPixelScale), d.numbers(tagTiePoints); {
	case len(scale) >= 2 && len(tie) >= 6:
		r.DX, r.DY = scale[0], -scale[1]
		r.X, r.Y = tie[3]-tie[0]*r.DX, tie[4]-tie[1]*r.DY
	case len(matrix) == 16 && matrix[1] == 0 && matrix[4] == 0:
		r.X, r.Y, r.DX, r.DY = matrix[3], matrix[7], matrix[0], matrix[5]
	case matrix != nil || tie != nil:
		return r, errors.New("the raster is rotated or placed by control points; resample it onto a north-up grid, as gdalwarp does")
	}
	if keys.code(keyRasterType) != pixelIsPoint {
		r.X, r.Y = r.X+r.DX/2, r.Y+r.DY/2
	}
	return r, d.Err
}
