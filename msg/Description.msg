# The describer's answer to an Offer.
string id
# Empty when the model said nothing usable, or failed.
string text
string failure
