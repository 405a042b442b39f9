package sandbox_test

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/sandbox"
)

func TestSnapshots(t *testing.T) {
	conform(t, func(t *testing.T, r rig) {
		driver, ctx := r.driver(t), t.Context()
		t.Cleanup(func() {
			for _, key := range []string{"child", "first"} {
				assert.NoError(t, driver.Forget(context.WithoutCancel(ctx), key))
			}
		})
		from := func(key string) *sandbox.Sandbox {
			box, err := sandbox.Open(ctx, driver, sandbox.Spec{Image: r.Image, Snapshot: key})
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, box.Close()) })
			return box
		}
		has := func(d sandbox.Driver, key string) bool {
			found, err := d.Has(ctx, key)
			require.NoError(t, err)
			return found
		}

		box := from("")
		succeed(t, box, `head -c 1000000 /dev/urandom >big; echo one >"$HOME/cache"; ln -s /etc/passwd link; mkdir locked; echo in >locked/file; chmod 555 locked; sleep 600 &`)
		assert.False(t, has(driver, "first"))
		require.NoError(t, box.Keep(ctx, "first"))
		assert.True(t, has(driver, "first"))

		box = from("first")
		assert.Equal(t, "one\n/etc/passwd\nin", succeed(t, box, `cat "$HOME/cache"; readlink link; cat locked/file; ! grep -q 'slee[p]' /proc/*/comm`))
		succeed(t, box, `echo two >"$HOME/cache"`)
		assert.Equal(t, "one", succeed(t, from("first"), `cat "$HOME/cache"`), "a sandbox's writes are its own")

		require.NoError(t, box.Keep(ctx, "child"))
		sizes, err := driver.Sizes(ctx)
		require.NoError(t, err)
		assert.ElementsMatch(t, []string{"first", "child"}, slices.Collect(maps.Keys(sizes)))
		assert.Greater(t, sizes["first"], int64(1_000_000))

		box = from("")
		succeed(t, box, `echo three >"$HOME/cache"`)
		require.NoError(t, box.Keep(ctx, "child"))
		box = from("child")
		assert.Equal(t, "three", succeed(t, box, `cat "$HOME/cache"; test ! -e big`))
		require.NoError(t, box.Close())

		stranger := r
		stranger.Owner += "-other"
		assert.False(t, has(stranger.driver(t), "child"))

		require.NoError(t, driver.Forget(ctx, "child"))
		assert.False(t, has(driver, "child"))
		_, err = sandbox.Open(ctx, driver, sandbox.Spec{Image: r.Image, Snapshot: "child"})
		assert.ErrorContains(t, err, "snapshot")
	})
}
