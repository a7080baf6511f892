package systemd

import (
	"context"
	"errors"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sync/errgroup"
)

// query asks for several properties of the unit at once. Asking for all of them in one call takes
// several times as long, since there are hundreds and systemd reads cgroups and directories for some.
type query struct {
	*errgroup.Group
	conn *systemd.Conn
	unit string
}

func (u *Unit) newQuery(ctx context.Context) (query, error) {
	conn, err := u.connection(ctx)
	return query{&errgroup.Group{}, conn, Name}, err
}

// ask fills in value by the time Wait returns. It leaves value unchanged if this version of systemd lacks the property.
func ask[T any](ctx context.Context, q query, kind, name string, value *T) {
	q.Go(func() error {
		property, err := q.conn.GetUnitTypePropertyContext(ctx, q.unit, kind, name)
		if refusal, ok := errors.AsType[dbus.Error](err); ok && refusal.Name == "org.freedesktop.DBus.Error.UnknownProperty" {
			return nil
		}
		if err == nil {
			err = property.Value.Store(value)
		}
		if err != nil {
			return unansweredAbout(q.unit, err)
		}
		return nil
	})
}
