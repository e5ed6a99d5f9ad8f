v = "first"
