package stall_test

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connectors/jdbc/internal/stall"
)

func watched(t *testing.T, probe stall.Probe) (client, server net.Conn) {
	client, server = net.Pipe()
	watch := new(stall.Watch)
	watch.Start(client, probe)
	t.Cleanup(watch.Stop)
	return watch.Socket(client), server
}

func TestAStallIsNoticedWithinAMinuteWheneverItBegins(t *testing.T) {
	for working := time.Duration(0); working < time.Minute; working += 700 * time.Millisecond {
		for _, call := range []func(net.Conn, []byte) (int, error){net.Conn.Read, net.Conn.Write} {
			synctest.Test(t, func(t *testing.T) {
				stalls, ended := time.Now().Add(working), false
				client, _ := watched(t, func(ctx context.Context, last bool) stall.Verdict {
					if time.Now().Before(stalls) {
						return stall.Working
					}
					<-ctx.Done()
					ended = last
					return stall.Idle
				})
				_, err := call(client, []byte{0})
				require.ErrorIs(t, err, stall.ErrStalled)
				assert.WithinRange(t, time.Now(), stalls, stalls.Add(time.Minute))
				assert.True(t, ended)
			})
		}
	}
}

func TestASlowQueryIsLeftAloneEvenIfItSeemsIdleNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		verdicts, probes := []stall.Verdict{stall.Idle, stall.Working, stall.Unknown}, -1
		client, server := watched(t, func(context.Context, bool) stall.Verdict {
			probes++
			return verdicts[probes%len(verdicts)]
		})
		time.AfterFunc(3*time.Hour, func() { _, _ = server.Write([]byte{0}) })
		_, err := client.Read([]byte{0})
		assert.NoError(t, err)
	})
}

func TestNeitherAnIdleConnectionNorASlowLinkIsProbed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := watched(t, func(context.Context, bool) stall.Verdict {
			assert.Fail(t, "probed")
			return stall.Idle
		})
		time.Sleep(time.Hour)
		const size, pieces = 128 << 10, 100
		go func() {
			for range pieces {
				time.Sleep(time.Second)
				_, _ = io.CopyN(io.Discard, server, size)
			}
		}()
		_, err := client.Write(make([]byte, size*pieces))
		assert.NoError(t, err)
	})
}

func TestASilenceThatTheServerCannotExplainEndsAfterAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := watched(t, func(context.Context, bool) stall.Verdict { return stall.Unknown })
		began := time.Now()
		_, err := client.Read([]byte{0})
		require.ErrorIs(t, err, stall.ErrStalled)
		assert.WithinRange(t, time.Now(), began.Add(time.Hour), began.Add(time.Hour+time.Minute))
	})
}
