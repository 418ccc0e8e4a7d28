/* Loads every register from `state`, runs the slot, and stores them back. VECTOR_BITS is the CPU's widest. */
.intel_syntax noprefix
.equ VECTORS, 512
.equ REGISTERS, VECTORS + 2048
.equ MASKS, REGISTERS + 256
.equ FLAGS, MASKS + 64
.equ TAKEN, FLAGS + 8

.macro move storing, instruction, register, offset
  .if \storing
    \instruction [rip + state + \offset], \register
  .else
    \instruction \register, [rip + state + \offset]
  .endif
.endm

.macro move_all storing
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    .if VECTOR_BITS == 512
      move \storing, vmovdqu64, zmm\n, VECTORS+64*\n
      .if \n < 8
        move \storing, kmovq, k\n, MASKS+8*\n
      .endif
    .elseif VECTOR_BITS == 256 && \n < 16
      move \storing, vmovdqu, ymm\n, VECTORS+64*\n
    .elseif \n < 16
      move \storing, movdqu, xmm\n, VECTORS+64*\n
    .endif
  .endr
  .set position, REGISTERS
  .irp register, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15
    move \storing, mov, \register, position
    .set position, position + 8
  .endr
.endm

.text
.globl trampoline, slot, branch_target
.p2align 16
trampoline:
  .irp register, rbx,rbp,r12,r13,r14,r15
    push \register
  .endr
    mov [rip + own_stack], rsp
    push [rip + state + FLAGS]
    popfq
    move_all 0
slot:
    .fill 16, 1, 0x90
    jmp 1f
branch_target:
    mov byte ptr [rip + state + TAKEN], 1
1:  move_all 1
    mov rsp, [rip + own_stack]
    pushfq
    pop [rip + state + FLAGS]
  .irp register, r15,r14,r13,r12,rbp,rbx
    pop \register
  .endr
    ret
.p2align 16

.lcomm own_stack, 8
.section .note.GNU-stack, "", %progbits
