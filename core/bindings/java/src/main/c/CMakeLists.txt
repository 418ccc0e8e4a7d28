# Driven by pom.xml, which names the JDK, the folder of javac's HEADERS and the OUTPUT folder.
cmake_minimum_required(VERSION 3.21)
project(lb25519_jni LANGUAGES C)
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_subdirectory(../../../../.. core EXCLUDE_FROM_ALL)

add_library(lb25519_jni MODULE core.c)
set_target_properties(lb25519_jni PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${OUTPUT})
target_include_directories(lb25519_jni SYSTEM PRIVATE ${JDK}/include ${JDK}/include/linux ${HEADERS})
target_compile_options(lb25519_jni PRIVATE -Wall -Wextra -Wno-unused-parameter -Werror=missing-prototypes)
target_link_libraries(lb25519_jni PRIVATE lb25519_static)
# Lazy binding would save registers that hold secrets far down the stack.
target_link_options(lb25519_jni PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,relro,-z,now)
