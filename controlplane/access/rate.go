package access

import (
	"math"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"connectrpc.com/connect"
	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
)

const (
	// DefaultRate is the calls a second that one credential may make on one replica.
	DefaultRate = 100
	// burstSeconds of a rate may be spent at once.
	burstSeconds = 10
	// An Organization gets this many times a credential's rate, and an address with no credential that share of it.
	rateFactor = 10
	// maxBuckets bounds the memory. The one that is forgotten has rested longest.
	maxBuckets = 100_000
)

// buckets holds a rate for each of many keys.
type buckets[K comparable] struct {
	rate  rate.Limit
	known *lru.Cache[K, *rate.Limiter]
}

func newBuckets[K comparable](perSecond float64) buckets[K] {
	known, _ := lru.New[K, *rate.Limiter](maxBuckets) // it fails only for a size below 1
	return buckets[K]{rate.Limit(perSecond), known}
}

// take spends one call, or says how long to wait.
func (b buckets[K]) take(key K, who string) error {
	bucket, ok := b.known.Get(key)
	if !ok {
		bucket = rate.NewLimiter(b.rate, max(1, int(b.rate*burstSeconds)))
		if earlier, raced, _ := b.known.PeekOrAdd(key, bucket); raced {
			bucket = earlier
		}
	}
	if bucket.Allow() {
		return nil
	}
	wait := (1 - bucket.Tokens()) / float64(b.rate)
	return refuse.Later(time.Duration(math.Ceil(max(wait, 1)))*time.Second, "%s may make %s calls a second", who, strconv.FormatFloat(float64(b.rate), 'f', -1, 64))
}

// Rates limits how often callers call one replica.
type Rates struct {
	credentials, organizations buckets[uuid.UUID]
	addresses                  buckets[netip.Prefix]
}

// NewRates takes the calls a second of one credential.
func NewRates(perSecond float64) Rates {
	return Rates{newBuckets[uuid.UUID](perSecond), newBuckets[uuid.UUID](perSecond * rateFactor), newBuckets[netip.Prefix](perSecond / rateFactor)}
}

// chargeCredential counts a person's call. A Runner is bounded by its tunnel.
func (r Rates) chargeCredential(c credential) error {
	if c.audience == RunnerAudience {
		return nil
	}
	return r.credentials.take(c.id, "one token or sign-in")
}

// chargeOrganization counts its members' calls. A delegate is bounded by what drives it.
func (r Rates) chargeOrganization(caller Caller) error {
	if !caller.Person.Valid || caller.Organization == uuid.Nil {
		return nil
	}
	return r.organizations.take(caller.Organization, "one Organization")
}

func (c Caller) credential() uuid.UUID {
	if c.SignIn.Valid {
		return c.SignIn.UUID
	}
	return c.Token.UUID
}

// chargeAddress counts a call that has no credential. One customer has a whole /64 of IPv6.
func (r Rates) chargeAddress(ip net.IP) error {
	address, _ := netip.AddrFromSlice(ip)
	network, _ := address.Prefix(min(address.BitLen(), 64))
	return r.addresses.take(network, "with no credential, one address")
}

// Open limits by their address the requests of a plain handler that strangers may call.
func (g *Guard) Open(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := g.Rates.chargeAddress(Inet(r.RemoteAddr).IPNet.IP); err != nil {
			_ = connect.NewErrorWriter().Write(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}
