"""Python runs this at the start of each of the real cloud's services."""

import loopback

loopback.confine()
