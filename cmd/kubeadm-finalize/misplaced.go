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

// opaqueFlags take a secret, or a name that an identity provider may have made up at random.
// Their values appear only in errors, where api.Line hides a secret.
var opaqueFlags = []string{"token", "password", "as", "as-uid", "as-group", "as-user-extra", "user", "username", "context", "cluster"}

// hostNameFlags take a name that may have the shape of a bootstrap token, such as node01.datacenterberlin.
var hostNameFlags = []string{"node-name", "common-name", "tls-server-name"}

// refuseMisplacedSecret fails if the command line has a key or a token where none belongs.
//
// It comes before the flags are parsed, because hiding the secret in the output afterwards is not enough. By then it
// may have been put in lower case, cleaned as a path, looked up in the DNS, or made the subject of a certificate.
func refuseMisplacedSecret(cmd *cobra.Command, args []string) error {
	for i := range args {
		flag, value := flagAndValue(args, i)
		if secretFlag := gluedTo(args[i]); secretFlag != "" && !slices.Contains(opaqueFlags, flag) {
			return remedy.With(fmt.Errorf("argument %d looks like a key or a token that is glued to --%s, so it is neither used nor shown", i+1, secretFlag),
				"check the flag's spelling, and put = between the flag and its value\nsee:  "+cmd.CommandPath()+" --help")
		}
		if !isMisplacedSecret(flag, value) {
			continue
		}
		where := fmt.Sprintf("argument %d", i+1)
		if known := cmd.Flag(flag); known != nil && known.NoOptDefVal == "" {
			where = "the value of --" + known.Name
		}
		return remedy.With(fmt.Errorf("%s looks like a key or a token, so it is neither used nor shown", where),
			"give the name of a file, not its content; for a bootstrap token, use --token-file - and paste it\n"+
				"see:  "+cmd.CommandPath()+" --help")
	}
	return nil
}

// gluedTo returns the flag with a secret value that arg begins with, if arg is a mistyped form of that flag.
// The parser would quote the whole argument, and a password has no shape by which it could be hidden then.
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

// flagAndValue returns what args[i] says, and the long flag that it seems to be the value of, if any.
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

// isCertificateKey recognises the value of kubeadm's --certificate-key, which decrypts the cluster's CA keys.
// It counts only as a whole value, since a container's ID in a path looks the same.
func isCertificateKey(value string) bool {
	const size = 32
	key, err := hex.DecodeString(value)
	return err == nil && len(key) == size
}
