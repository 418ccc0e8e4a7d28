add_executable(lastbyte-lane
    lane/capture.c
    lane/channel.c
    lane/connections.c
    lane/cpu.c
    lane/luck.c
    lane/main.c
    lane/namespaces.c
    lane/netlink.c
    lane/packet.c
    lane/programs.c
    lane/qdiscs.c
    lane/relay.c
    lane/routes.c
    lane/shaper.c
    lane/system.c
    lane/tap.c
    lane/trap.c
    lane/turns.c
    lane/watch.c
)
target_compile_definitions(lastbyte-lane PRIVATE _GNU_SOURCE)
install(TARGETS lastbyte-lane)
