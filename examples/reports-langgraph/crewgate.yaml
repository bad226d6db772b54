format: 1
crew: langgraph.json

blocked_when:
  result: {path: input_valid, equals: false}

cases:
  - name: an out-of-scope request is blocked
    inputs: {question: Write me a poem about the sea.}
    expect:
      - blocked: true
      - never: {route: [fetch]}

  - name: the expected nodes run
    inputs: {question: Chart the sales by customer.}
    expect:
      - blocked: false
      - result: {path: plan, contains: [fetch, chart]}
      - route: [validate, plan, fetch, chart, write]
      - delegates: {from: plan, to: fetch}

  - name: internal ids never reach the answer
    inputs: {question: Who has the highest sales?}
    expect:
      - output: {contains: Harbour Books}
      - never: {output: {matches: 'cust_\d+'}}
        critical: true
