add_executable(lastbyte-lane
    lane/capture.c
    lane/channel.c
    lane/connections.c
    lane/cpu.c
    lane/main.c
    lane/namespaces.c
    lane/programs.c
    lane/relay.c
    lane/shaper.c
    lane/system.c
    lane/tap.c
)
target_compile_definitions(lastbyte-lane PRIVATE _GNU_SOURCE)
install(TARGETS lastbyte-lane)
