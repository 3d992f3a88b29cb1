# For frames that the defaults lose: every proposer, with four times the search budget.
search:
  proposers: [filtered, single-match, learned, sweep]
  effort: 4
