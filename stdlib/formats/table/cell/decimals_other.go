//go:build !amd64

package cell

func (c *Column) decimals(line int, mark byte) int { return c.decimalsOneByOne(line, mark) }
