"""OpenTelemetry exports (OTLP), read into episodes and outcomes."""
