"""A WHILE that counts becomes a scan, and a scan whose step is a recurrent cell becomes one LSTM, GRU or RNN."""
