package main

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	tokenutil "k8s.io/cluster-bootstrap/token/util"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// opaqueFlags take a secret, or a name that an identity provider may have generated at random, so their values are not
// checked. The values appear only in errors, where api.Line hides any secret.
var opaqueFlags = []string{"token", "password", "as", "as-uid", "as-group", "as-user-extra", "user", "username", "context", "cluster"}

// hostNameFlags take a name that may have the shape of a bootstrap token, such as node01.datacenterberlin.
var hostNameFlags = []string{"node-name", "common-name", "tls-server-name"}

// refuseMisplacedSecret fails if the command line has a key or a token where none belongs.
//
// The check runs before the flags are parsed, because hiding the secret in the output later is not enough. By then the
// secret may have been put in lower case, cleaned as a path, looked up in the DNS, or used as the subject of a
// certificate.
func refuseMisplacedSecret(cmd *cobra.Command, args []string) error {
	for i := range args {
		flag, value := flagAndValue(args, i)
		if secretFlag := gluedTo(args[i]); secretFlag != "" && !slices.Contains(opaqueFlags, flag) {
			return remedy.With(fmt.Errorf("argument %d looks like --%s followed directly by a key or a token, so it is not used and not shown", i+1, secretFlag),
				"check the flag's spelling, and put = between the flag and its value\nto see the usage:  "+cmd.CommandPath()+" --help")
		}
		if !isMisplacedSecret(flag, value) {
			continue
		}
		where := fmt.Sprintf("argument %d", i+1)
		if known := cmd.Flag(flag); known != nil && known.NoOptDefVal == "" {
			where = "the value of --" + known.Name
		}
		return remedy.With(fmt.Errorf("%s looks like a key or a token, so it is not used and not shown", where),
			"give the name of a file, not its content; for a bootstrap token, use --token-file - and paste it\n"+
				"to see the usage:  "+cmd.CommandPath()+" --help")
	}
	return nil
}

// gluedTo returns the name of a flag that takes a secret, if arg is a mistyped form of that flag, such as --tokenVALUE.
// Otherwise it returns "". The flag parser's error would quote the whole argument, and a password has no recognizable
// shape by which api.Line could hide it.
func gluedTo(arg string) string {
	name, _, _ := strings.Cut(strings.ReplaceAll(arg, "_", "-"), "=")
	for _, flag := range []string{"token", "password", "certificate-key"} {
		begins := strings.HasPrefix(name, "-") && strings.HasPrefix(strings.ToLower(strings.TrimLeft(name, "-")), flag)
		if begins && name != "--"+flag && name != "--token-file" {
			return flag
		}
	}
	return ""
}

// flagAndValue returns the value in args[i], and the long flag that the value seems to belong to, if any.
func flagAndValue(args []string, i int) (flag, value string) {
	longName := func(arg string) string {
		if name, ok := strings.CutPrefix(arg, "--"); ok {
			return strings.ReplaceAll(name, "_", "-")
		}
		return ""
	}
	if name, value, ok := strings.Cut(args[i], "="); ok && longName(name) != "" && !api.HoldsSecret(name) {
		return longName(name), value
	}
	if i > 0 {
		flag = longName(args[i-1])
	}
	return flag, args[i]
}

func isMisplacedSecret(flag, value string) bool {
	switch {
	case slices.Contains(opaqueFlags, flag):
		return false
	case flag == "token-file" && tokenutil.IsValidBootstrapToken(value[strings.LastIndex(value, "/")+1:]):
		return !strings.Contains(value, "/") // with a directory, it is a file that is named after its token
	case len(value) > 2 && value[0] == '-' && value[1] != '-' && isMisplacedSecret("", strings.TrimPrefix(value[2:], "=")):
		return true // attached to a one-letter flag
	case api.HoldsSecret(value) || isCertificateKey(strings.TrimLeft(value, "-")):
		return true
	}
	return strings.Contains(value, ".") && !slices.Contains(hostNameFlags, flag) && tokenutil.IsValidBootstrapToken(strings.TrimSpace(value))
}

// isCertificateKey recognizes the value of kubeadm's --certificate-key, which decrypts the cluster's CA keys. Only a
// whole value counts, because a container ID in a path looks the same.
func isCertificateKey(value string) bool {
	const size = 32
	key, err := hex.DecodeString(value)
	return err == nil && len(key) == size
}
