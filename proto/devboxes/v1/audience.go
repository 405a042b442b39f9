package devboxesv1

// Audience is the `aud` of an identity token that is meant for an Organization on the control plane at a URL.
func Audience(url, organization string) string { return url + "/organizations/" + organization }
