/* Loads every register from `state`, runs the slot, and stores them back. The thread pointer lends a register. */
.equ VECTORS, 512
.equ REGISTERS, VECTORS + 2048
.equ FLAGS, REGISTERS + 256 + 64
.equ TAKEN, FLAGS + 8

/* All but x0, which points at the state. */
.macro move_all instruction
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \instruction q\n, [x0, VECTORS + 64 * \n]
    .if \n > 0 && \n < 31
      \instruction x\n, [x0, REGISTERS + 8 * \n]
    .endif
  .endr
.endm

/* Keeps x1, x2 and what the caller owns. */
.macro move_own instruction
    adrp x0, own
  .irp n, 1,2,19,20,21,22,23,24,25,26,27,28,29,30
    \instruction x\n, [x0, :lo12:own + 8 * \n]
  .endr
  .irp n, 8,9,10,11,12,13,14,15
    \instruction d\n, [x0, :lo12:own + 8 * \n]
  .endr
.endm

.text
.globl trampoline, slot, branch_target
.p2align 16
trampoline:
    mov x1, sp
    mrs x2, tpidr_el0
    move_own str
    adrp x0, state
    ldr x1, [x0, FLAGS]
    msr nzcv, x1
    ldr x1, [x0, REGISTERS + 8 * 31]
    mov sp, x1
    move_all ldr
    ldr x0, [x0, REGISTERS]
slot:
    .fill 4, 4, 0xd503201f
    msr tpidr_el0, x0
    adrp x0, state
    b 1f
branch_target:
    msr tpidr_el0, x0
    adrp x0, state
    str x0, [x0, TAKEN]
1:  move_all str
    mrs x1, tpidr_el0
    str x1, [x0, REGISTERS]
    mov x1, sp
    str x1, [x0, REGISTERS + 8 * 31]
    mrs x1, nzcv
    str x1, [x0, FLAGS]
    move_own ldr
    mov sp, x1
    msr tpidr_el0, x2
    ret
.p2align 16

.bss
.p2align 8
own: .skip 256
.section .note.GNU-stack, "", %progbits
