package giturl

// DefaultUser is the user name that git sends with a token. GitHub needs it, and most forges take any.
const DefaultUser = "x-access-token"
