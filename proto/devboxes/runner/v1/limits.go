package runnerv1

// MaxForgeCalls is the most ForgeCalls that wait for one Runner's answer. Both ends rely on it.
const MaxForgeCalls = 64

// MaxResultBytes is the most that a Run's results take up together.
const MaxResultBytes = 1 << 20
