package estimate

// bounds is a figure under the assumptions, and the least and most that it can be without them.
type bounds struct{ low, likely, high float64 }

func exactly(n float64) bounds { return bounds{n, n, n} }

func (b bounds) plus(c bounds) bounds {
	return bounds{b.low + c.low, b.likely + c.likely, b.high + c.high}
}

func (b bounds) times(c bounds) bounds {
	return bounds{b.low * c.low, b.likely * c.likely, b.high * c.high}
}
