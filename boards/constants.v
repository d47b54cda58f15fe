// A map for Yosys: a plain register that is fed a constant becomes that constant.
//
// The two differ only on the first clock after power-up, when the board is still in reset. Left
// alone, all such registers are merged into one, whose wire crosses the whole chip.
module \$_DFF_P_ (input C, input D, output Q);
  parameter _TECHMAP_CONSTMSK_D_ = 0;
  wire _TECHMAP_FAIL_ = !_TECHMAP_CONSTMSK_D_;
  wire _TECHMAP_REMOVEINIT_Q_ = 1;
  assign Q = D;
endmodule
