"""HTCondor's command-line tools as typed calls, wherever a Runner runs them."""
