"""From IQ to reports: interval clock, STFT features, encoder and quantizer."""
