"""Kim, Lee, Kim and Choi (2003): anti-phone sets, the measures that use them, the experiments."""
