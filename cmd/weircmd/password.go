package weircmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/bcrypt"

	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/config"
)

const hashCost = 12

func hashPasswordCommand() *cobra.Command {
	return &cobra.Command{
		Use: "hash-password", Short: "Read a password, and print the password_hash for a user", RunE: hashPassword,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // cobra would show it
				return errors.New("a password is not taken as an argument, where others could see it; type it when asked, or pipe it in")
			}
			return nil
		},
	}
}

func hashPassword(cmd *cobra.Command, _ []string) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	password, err := newPassword(ctx, cmd)
	if err != nil {
		return err
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), hashCost)
	if err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", hash)
	}
	return err
}

// newPassword asks twice on a terminal, and otherwise reads one line.
func newPassword(ctx context.Context, cmd *cobra.Command) (string, error) {
	in := cmd.InOrStdin()
	if !terminal.Is(in) {
		line, err := bufio.NewReader(io.LimitReader(terminal.Interruptible(ctx, in), maxAnswerSize)).ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		line = strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(line, "\ufeff"), "\n"), "\r")
		return line, checkPassword(line)
	}
	password, err := terminal.AskSecret(ctx, in.(*os.File), cmd.ErrOrStderr(), "Password: ")
	if err == nil {
		err = checkPassword(password)
	}
	if err != nil {
		return "", err
	}
	again, err := terminal.AskSecret(ctx, in.(*os.File), cmd.ErrOrStderr(), "Again: ")
	if err == nil && again != password {
		err = errors.New("the two passwords differ")
	}
	return password, err
}

func checkPassword(password string) error {
	switch {
	case password == "":
		return errors.New("the password is empty")
	case len(password) > config.MaxPasswordSize:
		return fmt.Errorf("the password is longer than %d bytes, which is all that a hash takes in", config.MaxPasswordSize)
	case strings.ContainsRune(password, 0):
		return errors.New("the password has a zero byte; save it as UTF-8")
	}
	return nil
}
