mode: auto  # online if logged in, else offline; or offline, or disabled
project: sprig
entity: null
