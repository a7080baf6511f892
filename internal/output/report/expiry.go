package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/certs/expiry"
)

const expiryTime = "Jan 02, 2006 15:04 MST"

// Expiry prints the two tables of "kubeadm certs check-expiration", and then the problems that the dates do not show.
// If wide is set, it adds each certificate's details, and a table of keys.
func Expiry(out io.Writer, table expiry.Table, wide bool) error {
	const signerColumn = 3 // the table of CAs does not have this column
	columns := tabwriter.NewWriter(out, 10, 4, 3, ' ', 0)
	line := func(cells []string, details ...string) {
		if wide {
			cells = append(cells, details...)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	const details = "STARTS\tALGORITHM\tKEY SIZE\tSERIAL NUMBER\tSHA-256 FINGERPRINT\tSUBJECT\tNAMES"
	line([]string{"CERTIFICATE\tEXPIRES\tRESIDUAL TIME\tCERTIFICATE AUTHORITY\tEXTERNALLY MANAGED"}, details)
	for _, row := range table.Certificates {
		line(expiryCells(row), detailCells(row.Details)...)
	}
	line([]string{"\nCERTIFICATE AUTHORITY\tEXPIRES\tRESIDUAL TIME\tEXTERNALLY MANAGED"}, details)
	for _, row := range table.CertificateAuthorities {
		line(slices.Delete(expiryCells(row), signerColumn, signerColumn+1), detailCells(row.Details)...)
	}
	if wide && len(table.Keys) > 0 {
		fmt.Fprintln(columns, "\nKEY\tEXPIRES\tALGORITHM\tKEY SIZE\tSHA-256 FINGERPRINT OF THE PUBLIC KEY")
		for _, key := range table.Keys {
			fmt.Fprintln(columns, keyLine(key))
		}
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
		row.ExpirationDate.UTC().Format(expiryTime),
		duration.HumanDuration(time.Duration(row.ResidualTimeSeconds) * time.Second),
		row.CAName,
		fmt.Sprintf("%-8s", yesNo(row.ExternallyManaged)),
	}
}

func detailCells(d expiry.Details) []string {
	if d.Fingerprint == "" {
		return make([]string, 7) // a short line would end the table's columns
	}
	return []string{
		d.NotBefore.Format(expiryTime), d.Algorithm, strconv.Itoa(d.KeySize), d.SerialNumber, d.Fingerprint,
		cmp.Or(api.Line(d.Subject), "-"), cmp.Or(api.Line(strings.Join(d.Names, ",")), "-"),
	}
}

func keyLine(key expiry.Key) string {
	switch {
	case key.Missing:
		return "!MISSING! " + key.Name
	case key.Error != "":
		return "!UNREADABLE! " + key.Name + ": " + api.Line(key.Error)
	}
	return fmt.Sprintf("%s\tnever\t%s\t%d\t%s", key.Name, key.Algorithm, key.KeySize, key.Fingerprint)
}
