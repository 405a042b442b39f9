package people

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	"github.com/wneessen/go-mail"

	"github.com/devboxes/devboxes/controlplane/internal/jobs"
	"github.com/devboxes/devboxes/db"
)

const (
	mailQueue   = "mail"
	mailWorkers = 4
	// maxMails of one kind go to one address in that kind's window.
	maxMails = 5
	// maxInvitationMails go out for one Organization in a day, so that it cannot spam through the operator's server.
	maxInvitationMails = 1000
)

// Encryption is how the connection to an SMTP server is protected.
type Encryption int

// A server that does not offer STARTTLS is refused, unless the operator chose Plaintext.
const (
	StartTLS Encryption = iota
	ImplicitTLS
	Plaintext
)

// Mail is an SMTP server.
type Mail struct {
	Host       string
	Port       int
	Encryption Encryption
	// Roots is nil for the system's.
	Roots *x509.CertPool
	// User is empty for a server that asks for none.
	User, Password string
	From           string
}

// queueMail reports false, and queues nothing, if the address has had its fill of that kind.
func queueMail(ctx context.Context, tx db.Tx, email string, job river.JobArgs, window time.Duration) (bool, error) {
	if ok, err := countMail(ctx, tx, email, job, window, maxMails); err != nil || !ok {
		return false, err
	}
	return true, jobs.Insert(ctx, tx, job)
}

// countMail reports whether a recipient's address, or a sending Organization's id, has room for one more.
func countMail(ctx context.Context, tx db.Tx, party string, job river.JobArgs, window time.Duration, most int64) (bool, error) {
	if err := tx.LockMailbox(ctx, party); err != nil {
		return false, err
	}
	counted, err := tx.CountMailing(ctx, db.CountMailingParams{Email: party, Kind: job.Kind(), ExpiresAt: time.Now().Add(window), Most: most})
	return counted > 0, err
}

// send is the end of a job. Only the operator can be told of a failure.
func (s *Service) send(ctx context.Context, to, subject, text string) error {
	err := s.Config.Mail.send(ctx, to, subject, text)
	if err != nil {
		s.Log.Warn("could not send mail", "server", s.Config.Mail.Host, "error", err)
	}
	return err
}

func (m *Mail) send(ctx context.Context, to, subject, text string) error {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(message.From(m.From), message.To(to)); err != nil {
		return err
	}
	message.Subject(subject)
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(mail.TypeTextPlain, text)

	options, auth := []mail.Option{mail.WithPort(m.Port), mail.WithTLSConfig(&tls.Config{ServerName: m.Host, RootCAs: m.Roots})}, mail.SMTPAuthAutoDiscover
	switch m.Encryption {
	case StartTLS:
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	case ImplicitTLS:
		options = append(options, mail.WithSSL())
	case Plaintext:
		options, auth = append(options, mail.WithTLSPolicy(mail.NoTLS)), mail.SMTPAuthPlainNoEnc
	}
	if m.User != "" {
		options = append(options, mail.WithSMTPAuth(auth), mail.WithUsername(m.User), mail.WithPassword(m.Password))
	}
	client, err := mail.NewClient(m.Host, options...)
	if err != nil {
		return fmt.Errorf("set up the SMTP client: %w", err)
	}
	return client.DialAndSendWithContext(ctx, message)
}
