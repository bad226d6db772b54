# What the scripted model says, for runs with no key: crewgate run --model-script scripted-model.yaml
format: 1

rules:
  - agent: Billing Resolver
    matches: 'Please cancel order (?P<order>[A-Z]\d{4})'
    replies:
      - call: {tool: Cancel order, with: {order_id: "{order}"}}
      - say: "{result}"
