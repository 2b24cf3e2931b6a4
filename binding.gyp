# For `node-gyp rebuild`. CMakeLists.txt is the one description of the build, and set-up knows how to call it.
{
  "targets": [
    {
      "target_name": "speechtok_setup",
      "type": "none",
      "actions": [
        {
          "action_name": "setup",
          "inputs": [],
          # Never written, so that the action always runs: set-up knows when there is nothing to do.
          "outputs": ["<(INTERMEDIATE_DIR)/always"],
          "action": ["node", "bin/speechtok.js", "setup"],
        },
      ],
    },
  ],
}
