crew: crew.py:crew
cases:
  - name: the writer finishes
    expect:
      - output: {contains: Done}
