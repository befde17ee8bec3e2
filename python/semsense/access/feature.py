"""Where each feature lies in a channel's token. Trained policies depend on these places.

An onset is an idle channel turning busy, and a chance is a sensed slot after an idle one.
"""

LAST_SLOTS = 0  # eight: whether each of the latest sensed slots was busy
# Four of each, from the shortest memory to the longest.
ONSET_RATES = 8
CHANCES = 12
BUSY_SHARES = 16

RATE_AT_AGE = 20  # the onset rate after a run as long as this one
CHANCES_AT_AGE = 21
UNPREDICTED_RATE = 22  # the onset rate while no pattern gave an alarm
RUN = 23  # how long the channel has been as it is
LAST_BUSY_RUN = 24
LAST_IDLE_RUN = 25
RUN_REPEATS = 26  # whether this run is as long as the last idle one
BURST_LENGTH = 27
BURSTS = 28  # how well that is known
ENTROPY = 29  # of the modulation's posterior, on average
CLASSIFIED = 30  # how well that is known
UNSEEN = 31  # how much of late was not sensed

# Three of each: the evidence for a firm pattern, that for a loose one, and the best share of hits.
PERIOD = 32  # after the channel's own onsets
ECHO = 35  # after another channel's

BUSY_NEIGHBOURS = 38
ALARM = 39  # whether a pattern predicts an onset
UNKNOWN_NOW = 40
CHANNELS = 41  # how many the band has
ONSETS = 42  # how many the longest memory holds
