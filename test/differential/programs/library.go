// Runs much of Go's standard library, the same way on every run.
package main

import (
	"encoding/base64"
	"encoding/csv"
	"math/big"
	"os"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"text/tabwriter"
)

func main() {
	rows, _ := csv.NewReader(strings.NewReader("pear,12,\"a \"\"ripe\"\" one\"\nÄpfel,3,sour\nfig,40,dry\n")).ReadAll()
	sort.Slice(rows, func(a, b int) bool { return rows[a][0] < rows[b][0] })
	pattern := regexp.MustCompile(`(?i)^(\pL+?)[aeiou]{1,2}(r|g|l)$|"(\w+)"`)
	out := tabwriter.NewWriter(os.Stdout, 4, 8, 1, ' ', 0)
	for _, row := range rows {
		count, _ := strconv.Atoi(row[1])
		power := new(big.Int).Exp(big.NewInt(int64(count)), big.NewInt(77), nil)
		cells := []string{
			pattern.ReplaceAllString(row[0], "$2-$1"),
			strings.ToUpper(strconv.Quote(row[2])),
			new(big.Int).Div(power, new(big.Int).Sqrt(power)).Text(7),
			base64.StdEncoding.EncodeToString([]byte(strings.Join(pattern.FindStringSubmatch(row[2]), "+"))),
		}
		out.Write([]byte(strings.Join(cells, "\t") + "\n"))
	}
	out.Flush()
}
