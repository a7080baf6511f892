package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/term"
	tokenutil "k8s.io/cluster-bootstrap/token/util"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const tokenPrompt = `Paste the bootstrap token or the "kubeadm join" command (it is not shown): `

const standingTokenFile = ledger.TokenFile

// token returns the bootstrap token to use, or "" if there is none.
//
// The token is optional if the operator has not named it for this run: that is, if it comes from the default file, or
// from a file in an unattended run's settings. Such a file usually does not exist, and a problem with it must not stop
// a repair that needs no token.
func (r *repairFlags) token(ctx context.Context, a *app, options repair.Options) (string, error) {
	file := r.tokenSource()
	optional := !r.flags.Changed("token") && (r.tokenFile == "" || options.Policy.Unattended() && r.tokenFile != standardInput)
	token, err := r.readToken(ctx, a, options.Surveyor.Root, file)
	if err == nil && optional && file == standingTokenFile {
		err = refuseTokenOfEarlierInstallation(options.Surveyor.Root)
	}
	if err == nil || !optional {
		return token, err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		options.Say("preflight", "WARNING: continuing without a token: "+err.Error())
	}
	return "", nil
}

// tokenSource returns the file to read the token from, or "" for the value of --token.
func (r *repairFlags) tokenSource() string {
	if r.tokenFile == "" && !r.flags.Changed("token") {
		return standingTokenFile
	}
	return r.tokenFile
}

func refuseTokenOfEarlierInstallation(root hostfs.Root) error {
	left, err := ledger.Ledger{Root: root}.TokenFileLeftByReset()
	if left {
		return fmt.Errorf("%s was written before this node was reset", standingTokenFile)
	}
	return err
}

// readToken reads --token if file is "". Its errors never quote the input.
func (r *repairFlags) readToken(ctx context.Context, a *app, root hostfs.Root, file string) (string, error) {
	text, origin := []byte(r.policy.Token), inputName(file)
	var err error
	switch {
	case file == "":
		origin = "--token"
	case r.policy.Token != "":
		return "", remedy.With(errors.New("both --token and --token-file are given"), "remove one of the two flags")
	case file == standardInput:
		text, err = a.askForToken(ctx)
	default:
		text, err = a.readInput(ctx, root, file)
	}
	if err != nil {
		return "", err
	}
	var pasted pastedToken
	for line := range strings.Lines(string(text)) {
		pasted.add(line)
	}
	if token := pasted.token(); token != "" {
		return token, nil
	}
	return "", remedy.With(
		fmt.Errorf(`%s must contain exactly one bootstrap token (6 letters or digits, a dot, and 16 more) or one "kubeadm join" command with a token`, origin),
		"on a control-plane node:  kubeadm token create --ttl 10m")
}

// askForToken reads standard input only until it has the token, because a terminal or a pipe may stay open.
func (a *app) askForToken(ctx context.Context) ([]byte, error) {
	if file, ok := a.stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return promptSecretly(ctx, file, a.stderr, tokenPrompt, func() ([]byte, error) { return readTokenLines(file, true) })
	}
	return awaitRead(ctx, inputName(standardInput), func() ([]byte, error) { return readTokenLines(a.stdin, false) })
}

// readTokenLines reads until it has a token, or until no further line could contain one. It skips leading blank lines
// and comments, except on a terminal, where a person who presses Enter expects an answer.
func readTokenLines(stream io.Reader, interactive bool) ([]byte, error) {
	stream = io.LimitReader(stream, hostfs.MaxFileSize)
	var data []byte
	for chunk := make([]byte, 64<<10); ; {
		n, err := stream.Read(chunk)
		data = append(data, chunk[:n]...)
		var text []byte
		var pasted pastedToken
		for line := range bytes.Lines(hostfs.Text(data)) {
			text = append(text, line...)
			pasted.add(string(line))
			if bytes.HasSuffix(line, []byte("\n")) && (interactive || len(pasted.words) > 0) && !pasted.awaitsToken() {
				return text, nil
			}
		}
		if errors.Is(err, io.EOF) {
			return text, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// pastedToken collects a token in the forms in which people paste it: bare, in quotes, or within kubeadm's join
// command.
type pastedToken struct {
	words     []string
	continued bool // the last line ended with a backslash
	surplus   bool // there is more than one token or command
}

func (p *pastedToken) add(line string) {
	line, _, _ = strings.Cut(line, "#")
	// A blank line does not end a continued command, because a terminal turns CRLF into two line ends.
	if line = strings.TrimSpace(line); line == "" {
		return
	}
	p.surplus = p.surplus || len(p.words) > 0 && !p.continued
	p.continued = strings.HasSuffix(line, `\`)
	for word := range strings.FieldsSeq(line) {
		if word != `\` {
			p.words = append(p.words, unquote(word))
		}
	}
}

// unquote also drops the curly quotes and backticks that mail and chat programs add.
func unquote(word string) string { return strings.Trim(word, "\\\"'`‘’“”") }

// token returns "" unless the text is one valid token, or one join command that has one.
func (p *pastedToken) token() string {
	// kubeadm falls back on the discovery token in the same way.
	token := cmp.Or(p.bootstrapFlag(), p.joinFlag("--discovery-token"))
	if len(p.words) == 1 {
		token = p.words[0]
	}
	if p.surplus || !tokenutil.IsValidBootstrapToken(token) {
		return ""
	}
	return token
}

// awaitsToken reports whether the text is the start of a join command whose token is on a later line.
func (p *pastedToken) awaitsToken() bool {
	return p.continued && p.isJoin() && p.bootstrapFlag() == ""
}

func (p *pastedToken) bootstrapFlag() string {
	return cmp.Or(p.joinFlag("--tls-bootstrap-token"), p.joinFlag("--token"))
}

// isJoin reports whether the text is a "kubeadm join" command. A shell prompt, or sudo with its options, may come
// first.
func (p *pastedToken) isJoin() bool {
	at := slices.Index(p.words, "join")
	return at > 0 && path.Base(p.words[at-1]) == "kubeadm" && (at == 1 || p.words[0] == "sudo" || p.words[0] == "$")
}

func (p *pastedToken) joinFlag(name string) string {
	if !p.isJoin() {
		return ""
	}
	for i, word := range p.words {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			return unquote(value)
		}
		if word == name && i+1 < len(p.words) {
			return p.words[i+1]
		}
	}
	return ""
}
