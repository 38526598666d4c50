// The hosts' telemetry, as text and as JSON.
