package system

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// columns reads a reference table, with NaN for whatever is not a number.
func columns(t *testing.T, name string, header int) (table [][]float64) {
	t.Helper()
	text, err := os.ReadFile(stagetest.Data(t, "model_reference/"+name))
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[header:] {
		for i, field := range strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(",; \t\r", r) }) {
			value, err := strconv.ParseFloat(field, 64)
			if err != nil {
				value = math.NaN()
			}
			if i == len(table) {
				table = append(table, nil)
			}
			table[i] = append(table[i], value)
		}
	}
	return table
}

func TestGR4JMatchesItsAuthorsSpreadsheet(t *testing.T) {
	table := columns(t, "rrmpg/gr4j_example_data.csv", 1)
	model := modelOf(t, "gr4j", `parameters = { x1 = 320.1073092252238, x2 = 2.4208432970477185, x3 = 69.62761803187294, x4 = 1.389134466254451 }
		states = { production = 0.6 * x1, routing = 0.7 * x3 }`)
	near(t, "q", run(t, model, daily(map[string][]float64{"precipitation": table[1], "pet": table[2]}))["q"], table[4], 1e-9)
}

func TestGR4JMatchesAirGR(t *testing.T) {
	const first, days, warmup = 1827, 4017, 365 // 1989 to 1999
	table := columns(t, "airgr/L0123001.csv", 1)
	model := modelOf(t, "gr4j", `parameters = { x1 = 257.238, x2 = 1.012, x3 = 88.235, x4 = 2.208 }`)
	got := run(t, model, daily(map[string][]float64{"precipitation": table[1][first:][:days], "pet": table[3][first:][:days]}))
	var squares, count float64
	for day := warmup; day < days; day++ {
		if miss := got["q"][day] - table[len(table)-1][first+day]; miss == miss {
			squares, count = squares+miss*miss, count+1
		}
	}
	near(t, "count, RMSE and last fillings", []float64{count, math.Sqrt(squares / count), got["production"][days-1] / 257.238, got["routing"][days-1] / 88.235},
		[]float64{3612, 0.7852326, 0.7328442, 0.5538813}, 1e-7)
}

// The spreadsheet takes the snow that covers a band from the whole record, which a run may not look ahead to. So it is given.
func TestCemaNeigeMatchesItsAuthorsSpreadsheet(t *testing.T) {
	table := columns(t, "rrmpg/cemaneigegr4j_validation_data.csv", 1)
	low, high, rain := table[2], table[4], table[5]
	data := daily(map[string][]float64{"temperature_min": low, "temperature": table[3], "temperature_max": high, "precipitation": rain, "pet": table[6]})
	var covering []string
	for _, height := range []float64{550, 620, 700, 785, 920} {
		total := 0.0
		for day := range rain {
			total += rain[day] * math.Exp(0.0004*(height-495)) * min(max((0.0065*(height-495)-low[day])/(high[day]-low[day]), 0), 1)
		}
		covering = append(covering, fmt.Sprint(0.9*365.25*total/float64(len(rain))))
	}
	snow := `bands = [550, 620, 700, 785, 920]
		elevation = 495
		extremes = true
		parameters = { ctg = 0.25, kf = 3.74, gradient = 0.0004, rescale = 0, covering = [` + strings.Join(covering, ", ") + "]"
	alone := modelOf(t, "cemaneige", snow+" }")
	if !alone.Signature().Ready {
		t.Errorf("the parameters %v are still unknown", alone.bounds)
	}
	near(t, "liquid", run(t, alone, data)["liquid"], columns(t, "rrmpg/cemaneige_validation_data.csv", 1)[5], 1e-9)
	joined := modelOf(t, "cemaneige_gr4j", snow+`, x1 = 191.4889714746546, x2 = 2.3297960418684434, x3 = 80.2637589369002, x4 = 3.098115417222191 }
		states = { production = 0.6 * x1, routing = 0.7 * x3 }`)
	near(t, "q", run(t, joined, data)["q"], table[8], 1e-9)
}

func TestTheExampleBucketMatchesTheTeachingHBV(t *testing.T) {
	days, months := columns(t, "rrmpg/hbv_daily_inputs.txt", 1), columns(t, "rrmpg/hbv_monthly_inputs.txt", 0)
	series := map[string][]float64{"temperature": days[2], "precipitation": days[3]}
	for _, month := range days[1] {
		series["usual_temperature"], series["usual_pet"] = append(series["usual_temperature"], months[0][int(month)-1]), append(series["usual_pet"], months[2][int(month)-1])
	}
	text, err := os.ReadFile("../../examples/bucket_model/model.hcl")
	if err != nil {
		t.Fatal(err)
	}
	model, err := read(Type{}, text, "parameters={ dd = 4.25, fc = 177.1, beta = 2.35, k1 = 0.03, k2 = 0.02 }")
	if err != nil {
		t.Fatal(err)
	}
	got := run(t, model, daily(series))
	near(t, "q", got["q"], columns(t, "rrmpg/hbv_qsim.csv", 1)[0], 1e-9)
	near(t, "balance", []float64{floats.Norm(got["balance"], math.Inf(1))}, []float64{0}, 1e-11)
}

// The figures are examples 8, 9 and 18 of FAO-56.
func TestPotentialEvaporation(t *testing.T) {
	const july6, september3, radiation, daylight = 186, 245, 32.2, 11.7
	data := daily(map[string][]float64{"unused": make([]float64, 365)})
	latent := 2.501 - 0.002361*20
	for _, c := range []struct {
		kind, inputs string
		day          int
		want         float64
	}{
		{"oudin", "temperature = 20, latitude = -20", september3, radiation * 25 / (100 * latent)},
		{"hamon", "temperature = 20, latitude = -20", september3, 29.8 * daylight * 2.34 / 293.2},
		{"hargreaves", "temperature_min = 12, temperature_max = 28, latitude = -20", september3, 0.0023 * 37.8 * 4 * radiation / latent},
		{"penman_monteith", "temperature_min = 12.3, temperature_max = 21.5, shortwave = 22.07, vapour_pressure = 1.409, wind = 2.078, latitude = 50.8, elevation = 100", july6, 3.88},
		{"oudin", "temperature = 20, latitude = -80", july6, 0},
	} {
		near(t, c.kind, run(t, modelOf(t, c.kind, "inputs = {"+c.inputs+"}"), data)["pet"][c.day:][:1], []float64{c.want}, 3e-3)
	}
}

// These are plain loops over the published equations, which update the stores in place.
func TestModelsMatchPlainLoops(t *testing.T) {
	series := weather(800)
	for kind, c := range map[string]struct {
		parameters string
		step       func(rain, temperature, pet float64) float64
	}{
		"hbv":        {"tt = 0.5, cfmax = 3, cfr = 0.05, cwh = 0.1, fc = 120, beta = 2.3, lp = 0.7, gamma = 0.6, perc = 2, uzl = 9, k0 = 0.3, k1 = 0.1, k2 = 0.03, shape = 2.2, scale = 1.4", plainHBV()},
		"exp_hydro":  {"f = 0.03, smax = 200, qmax = 18, df = 2.7, tmin = -2, tmax = 0.2", plainExpHydro()},
		"xinanjiang": {"k = 0.9, b = 0.3, im = 0.05, um = 15, lm = 70, dm = 80, c = 0.18, sm = 25, ex = 1.3, ki = 0.35, kg = 0.3, ci = 0.7, cg = 0.99, cs = 0.4, delay = 2", plainXinanjiang()},
	} {
		var want []float64
		for day, rain := range series["precipitation"] {
			want = append(want, c.step(rain, series["temperature"][day], series["pet"][day]))
		}
		near(t, kind, run(t, modelOf(t, kind, "parameters = {"+c.parameters+"}"), daily(series))["q"], want, 1e-8)
	}
}

func move(amount float64, from, to *float64) {
	amount = min(amount, *from)
	*from, *to = *from-amount, *to+amount
}

func plainHBV() func(rain, temperature, pet float64) float64 {
	snow, liquid, soil, upper, lower, past := 1e-3, 1e-3, 1e-3, 1e-3, 1e-3, make([]float64, 15)
	return func(rain, temperature, pet float64) (q float64) {
		if temperature < 0.5 {
			move(rain, &rain, &snow)
		}
		move(3*max(temperature-0.5, 0), &snow, &liquid)
		move(0.15*max(0.5-temperature, 0), &liquid, &snow)
		move(max(liquid-0.1*snow, 0), &liquid, &rain)
		move(rain*math.Pow(soil/120, 2.3), &rain, &upper)
		soil += rain
		move(max(soil-120, 0), &soil, &upper)
		soil = max(soil-pet*min(math.Pow(soil/84, 0.6), 1), 1e-5)
		var runoff, total float64
		move(2, &upper, &lower)
		move(0.3*max(upper-9, 0), &upper, &runoff)
		move(0.1*upper, &upper, &runoff)
		move(0.03*lower, &lower, &runoff)
		past = append([]float64{runoff}, past[:14]...)
		for i, earlier := range past {
			weight := math.Pow(float64(i)+0.5, 1.2) * math.Exp(-(float64(i)+0.5)/1.4)
			q, total = q+weight*earlier, total+weight
		}
		return q / total
	}
}

func plainExpHydro() func(rain, temperature, pet float64) float64 {
	var snow, soil float64
	h := func(x float64) float64 { return (1 + math.Tanh(5*x)) / 2 }
	flow := func() float64 {
		return h(soil) * (h(soil-200)*(18+soil-200) + h(200-soil)*18*math.Exp(-0.03*(200-soil)))
	}
	return func(rain, temperature, pet float64) float64 {
		gain := h(-2-temperature)*rain - h(temperature-0.2)*h(snow)*min(snow, 2.7*(temperature-0.2))
		snow, soil = snow+gain, soil+rain-gain-h(soil)*pet*(h(soil-200)+h(200-soil)*soil/200)-flow()
		return flow()
	}
}

func plainXinanjiang() func(rain, temperature, pet float64) float64 {
	curve := func(input, held, capacity, b float64) float64 {
		most := (1 + b) * capacity
		filled := most * (1 - math.Pow(max(1-held/capacity, 0), 1/(1+b)))
		return max(input-capacity+held+capacity*math.Pow(max(1-(filled+input)/most, 0), 1+b), 0)
	}
	upper, lower, deep, free, fraction, past := 7.5, 35.0, 40.0, 12.5, 0.1, []float64{0, 0}
	var interflow, baseflow, q float64
	return func(rain, _, pet float64) float64 {
		first := min(0.9*pet, upper+rain)
		second, third := (0.9*pet-first)*lower/70, 0.0
		if lower < 0.18*70 {
			second = min(0.18*(0.9*pet-first), lower)
			third = 0.18*(0.9*pet-first) - second
		}
		net, runoff, surface := max(rain-first-second-third, 0), 0.0, 0.0
		if net > 0 {
			runoff = curve(net, upper+lower+deep, 165, 0.3)
		}
		upper, lower, deep = upper+rain-first-runoff, lower-second, deep-third
		move(max(upper-15, 0), &upper, &lower)
		move(max(lower-70, 0), &lower, &deep)
		if runoff > 0 {
			free, fraction = free*fraction/(runoff/net), runoff/net
			move(max(free-25, 0), &free, &surface)
			over := curve(net, free, 25, 1.3)
			free, surface = free+net-over, fraction*(surface+over)
		}
		interflow, baseflow = 0.7*interflow+0.3*0.95*0.35*free*fraction, 0.99*baseflow+0.01*0.95*0.3*free*fraction
		free, past = free*0.35, append(past, 0.05*net+0.95*surface+interflow+baseflow)
		q = 0.4*q + 0.6*past[len(past)-3]
		return q
	}
}
