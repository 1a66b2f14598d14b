rrun_layer(run USES base job sync wire accel aws ledger provider)

# The agents are part of the program, so that it is one file and never meets an agent of another version.
include(${PROJECT_SOURCE_DIR}/cmake/EmbedAgents.cmake)
rrun_embed_agents(rrun_run)
