# Every setting at its default: one set of values for every site.
