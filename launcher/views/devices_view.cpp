// The devices, as text and as JSON.
