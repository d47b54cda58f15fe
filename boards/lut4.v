// A map for Yosys: Gowin's smaller LUTs become LUT4s, the only ones that nextpnr times.
(* techmap_celltype = "LUT1 LUT2 LUT3" *)
module smaller_lut (input I0, input I1, input I2, output F);
  parameter INIT = 0;
  parameter _TECHMAP_CELLTYPE_ = "";
  generate
    if (_TECHMAP_CELLTYPE_ == "LUT1")
      LUT4 #(.INIT({8{INIT[1:0]}})) _TECHMAP_REPLACE_ (.I0(I0), .F(F));
    else if (_TECHMAP_CELLTYPE_ == "LUT2")
      LUT4 #(.INIT({4{INIT[3:0]}})) _TECHMAP_REPLACE_ (.I0(I0), .I1(I1), .F(F));
    else
      LUT4 #(.INIT({2{INIT[7:0]}})) _TECHMAP_REPLACE_ (.I0(I0), .I1(I1), .I2(I2), .F(F));
  endgenerate
endmodule
