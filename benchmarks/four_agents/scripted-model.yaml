format: 1
rules:
  - agent: Writer
    replies: [Done.]
  - replies: [Over to you.]
