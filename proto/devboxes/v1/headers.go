package devboxesv1

const (
	// OrganizationHeader names the Organization to act in. A person who belongs to several must send it.
	OrganizationHeader = "Devboxes-Organization"
	// IdempotencyHeader makes a change safe to repeat: the same key gets the first answer again.
	IdempotencyHeader = "Idempotency-Key"
)
