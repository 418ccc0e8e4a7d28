// A lane's namespaces. None has a name, so all vanish with the processes in them.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef enum { CLIENT, SERVER, LINK } place;
enum { ENDS = 2, PLACES = 3 };

// `ip` finds a network namespace as /proc/self/fd/N, where N is this plus its place.
enum { FIRST_NAMESPACE_FD = 10 };

extern const char *const place_names[PLACES];

// Returns in a child that is process 1 of a new PID namespace: when it ends, so do all that it started.
void become_init(void);
// Makes the working folder a file system in memory that is mounted nowhere.
void enter_private_folder(void);
// Makes /proc show the lane's process numbers. Containers that mask parts of it refuse this.
bool mount_own_proc(void);
// As enter_private_folder, but with a path, which covers this folder for the lane's processes.
void enter_scratch_folder(const char *path);
// Makes the three network namespaces, with the plan's sysctls.
void create_places(void);
void enter_place(place where);
ino_t place_inode(place where);
// Whether the place last entered has a TCP or UDP socket that is listening, bound or connected.
bool place_has_a_socket(void);
// Lets the next program of an unprivileged user configure the lane's network.
void pass_on_network_capability(void);
