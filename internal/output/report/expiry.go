package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/certs/expiry"
)

// Expiry prints the two tables of "kubeadm certs check-expiration", and then the problems that the dates do not show.
func Expiry(out io.Writer, table expiry.Table) error {
	const signerColumn = 3 // the table of CAs does not have this column
	columns := tabwriter.NewWriter(out, 10, 4, 3, ' ', 0)
	fmt.Fprintln(columns, "CERTIFICATE\tEXPIRES\tRESIDUAL TIME\tCERTIFICATE AUTHORITY\tEXTERNALLY MANAGED")
	for _, row := range table.Certificates {
		fmt.Fprintln(columns, strings.Join(expiryCells(row), "\t"))
	}
	fmt.Fprintln(columns, "\nCERTIFICATE AUTHORITY\tEXPIRES\tRESIDUAL TIME\tEXTERNALLY MANAGED")
	for _, row := range table.CertificateAuthorities {
		fmt.Fprintln(columns, strings.Join(slices.Delete(expiryCells(row), signerColumn, signerColumn+1), "\t"))
	}
	for i, flaw := range table.Flaws() {
		if i == 0 {
			fmt.Fprintln(columns)
		}
		fmt.Fprintln(columns, "!UNUSABLE! "+api.Line(flaw))
	}
	return columns.Flush()
}

func expiryCells(row expiry.Row) []string {
	switch {
	case row.Missing:
		return []string{"!MISSING! " + row.Name, "", "", "", ""}
	case row.Error != "":
		return []string{"!UNREADABLE! " + row.Name, "", "", "", ""}
	}
	return []string{
		row.Name,
		row.ExpirationDate.UTC().Format("Jan 02, 2006 15:04 MST"),
		duration.HumanDuration(time.Duration(row.ResidualTimeSeconds) * time.Second),
		row.CAName,
		fmt.Sprintf("%-8s", yesNo(row.ExternallyManaged)),
	}
}
