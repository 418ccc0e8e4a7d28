# All native code. pip drives this through scikit-build-core; core/ also builds on its own.
cmake_minimum_required(VERSION 3.25)
project(lastbyte LANGUAGES C ASM)

option(LASTBYTE_SANITIZE "Build with ASan and UBSan" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wstrict-prototypes>")
if(LASTBYTE_SANITIZE)
    add_compile_options(-g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()

# The package holds one relocatable prefix with our programs and the OpenSSL that they run on.
set(CMAKE_INSTALL_BINDIR lastbyte/native/bin)
set(CMAKE_INSTALL_LIBDIR lastbyte/native/lib)
set(CMAKE_INSTALL_INCLUDEDIR lastbyte/native/include)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
set(CMAKE_INSTALL_MESSAGE NEVER)
include(GNUInstallDirs)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
enable_testing()

add_subdirectory(core)
add_subdirectory(tls/dependencies)
add_subdirectory(tls/provider)
add_subdirectory(tls/programs)
add_subdirectory(netem)
