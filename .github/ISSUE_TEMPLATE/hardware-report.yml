name: Hardware report
description: You ran nvmf4j on an RDMA NIC. A run that passed is as useful as one that failed.
title: "Hardware report: "
body:
  - type: markdown
    attributes:
      value: |
        Run the test from the host, against a scratch namespace. It destroys the data there, and takes about a minute.

        ```
        nvmf4j selftest nvme+rdma://ADDRESS/NQN --overwrite
        ```

        The report, the status and the log hold addresses and NQNs, and the last two also hold paths. None holds a key.
        Issues are public, so replace what you would rather not show.
  - type: textarea
    id: report
    attributes:
      label: The selftest's report
      description: Attach the file `nvmf4j-selftest-DATE-TIME.json`, also if the test failed or you interrupted it.
    validations:
      required: true
  - type: textarea
    id: status
    attributes:
      label: The target's status
      description: If the target is nvmf4j, paste what `nvmf4j status --json` prints there after the test.
      render: json
  - type: textarea
    id: doctor
    attributes:
      label: The target's machine
      description: >-
        If the target is nvmf4j, paste what `nvmf4j doctor --json` prints there, with the target's user and limits.
        It gives the devices, their limits and the memlock limit.
      render: json
  - type: textarea
    id: setup
    attributes:
      label: The target and the network
      description: >-
        The report describes only the host's NIC. Name the target's software, kernel (`uname -r`), NIC and firmware
        (`ibv_devinfo`), and what connects the two.
      placeholder: Linux 6.12 nvmet on a ConnectX-6 Dx (22.39.1002), one switch, PFC on priority 3
    validations:
      required: true
  - type: textarea
    id: logs
    attributes:
      label: Logs
      description: Paste the target's log, also if the test passed. If a step failed, add what `dmesg` printed meanwhile at both ends.
      render: text
    validations:
      required: true
