# What the scripted model says, for runs with no key: crewgate run --model-script scripted-model.yaml
# Like a real model, the writer repeats an id that it is shown.
format: 1

rules:
  - {agent: Gatekeeper, matches: '\n.*sales', replies: ["yes"]}
  - {agent: Gatekeeper, replies: ["no"]}
  - {agent: Planner, matches: '\nChart', replies: ["fetch, chart"]}
  - {agent: Planner, replies: [fetch]}
  - agent: Writer
    matches: "'id': '(?P<id>\\w+)', 'customer': '(?P<name>[^']+)'"
    replies: ["{name} ({id}) has the highest sales."]
