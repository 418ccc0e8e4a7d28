add_executable(lastbyte-lane
    lane/capture.c
    lane/channel.c
    lane/connections.c
    lane/cpu.c
    lane/luck.c
    lane/main.c
    lane/namespaces.c
    lane/packet.c
    lane/programs.c
    lane/relay.c
    lane/seeding.c
    lane/shaper.c
    lane/system.c
    lane/tap.c
    lane/watch.c
)
target_compile_definitions(lastbyte-lane PRIVATE _GNU_SOURCE)
install(TARGETS lastbyte-lane)
