# A chain of 200 stages, each made from the one before, for timing `plan` when all are cached.

data "grid" "start" {
  grid      = { x = [0, 1, 2] }
  variables = { u = x }
}

data "derive" "s1" {
  from      = data.start
  variables = { u = u + 1 }
}

data "derive" "s2" {
  from      = data.s1
  variables = { u = u + 1 }
}

data "derive" "s3" {
  from      = data.s2
  variables = { u = u + 1 }
}

data "derive" "s4" {
  from      = data.s3
  variables = { u = u + 1 }
}

data "derive" "s5" {
  from      = data.s4
  variables = { u = u + 1 }
}

data "derive" "s6" {
  from      = data.s5
  variables = { u = u + 1 }
}

data "derive" "s7" {
  from      = data.s6
  variables = { u = u + 1 }
}

data "derive" "s8" {
  from      = data.s7
  variables = { u = u + 1 }
}

data "derive" "s9" {
  from      = data.s8
  variables = { u = u + 1 }
}

data "derive" "s10" {
  from      = data.s9
  variables = { u = u + 1 }
}

data "derive" "s11" {
  from      = data.s10
  variables = { u = u + 1 }
}

data "derive" "s12" {
  from      = data.s11
  variables = { u = u + 1 }
}

data "derive" "s13" {
  from      = data.s12
  variables = { u = u + 1 }
}

data "derive" "s14" {
  from      = data.s13
  variables = { u = u + 1 }
}

data "derive" "s15" {
  from      = data.s14
  variables = { u = u + 1 }
}

data "derive" "s16" {
  from      = data.s15
  variables = { u = u + 1 }
}

data "derive" "s17" {
  from      = data.s16
  variables = { u = u + 1 }
}

data "derive" "s18" {
  from      = data.s17
  variables = { u = u + 1 }
}

data "derive" "s19" {
  from      = data.s18
  variables = { u = u + 1 }
}

data "derive" "s20" {
  from      = data.s19
  variables = { u = u + 1 }
}

data "derive" "s21" {
  from      = data.s20
  variables = { u = u + 1 }
}

data "derive" "s22" {
  from      = data.s21
  variables = { u = u + 1 }
}

data "derive" "s23" {
  from      = data.s22
  variables = { u = u + 1 }
}

data "derive" "s24" {
  from      = data.s23
  variables = { u = u + 1 }
}

data "derive" "s25" {
  from      = data.s24
  variables = { u = u + 1 }
}

data "derive" "s26" {
  from      = data.s25
  variables = { u = u + 1 }
}

data "derive" "s27" {
  from      = data.s26
  variables = { u = u + 1 }
}

data "derive" "s28" {
  from      = data.s27
  variables = { u = u + 1 }
}

data "derive" "s29" {
  from      = data.s28
  variables = { u = u + 1 }
}

data "derive" "s30" {
  from      = data.s29
  variables = { u = u + 1 }
}

data "derive" "s31" {
  from      = data.s30
  variables = { u = u + 1 }
}

data "derive" "s32" {
  from      = data.s31
  variables = { u = u + 1 }
}

data "derive" "s33" {
  from      = data.s32
  variables = { u = u + 1 }
}

data "derive" "s34" {
  from      = data.s33
  variables = { u = u + 1 }
}

data "derive" "s35" {
  from      = data.s34
  variables = { u = u + 1 }
}

data "derive" "s36" {
  from      = data.s35
  variables = { u = u + 1 }
}

data "derive" "s37" {
  from      = data.s36
  variables = { u = u + 1 }
}

data "derive" "s38" {
  from      = data.s37
  variables = { u = u + 1 }
}

data "derive" "s39" {
  from      = data.s38
  variables = { u = u + 1 }
}

data "derive" "s40" {
  from      = data.s39
  variables = { u = u + 1 }
}

data "derive" "s41" {
  from      = data.s40
  variables = { u = u + 1 }
}

data "derive" "s42" {
  from      = data.s41
  variables = { u = u + 1 }
}

data "derive" "s43" {
  from      = data.s42
  variables = { u = u + 1 }
}

data "derive" "s44" {
  from      = data.s43
  variables = { u = u + 1 }
}

data "derive" "s45" {
  from      = data.s44
  variables = { u = u + 1 }
}

data "derive" "s46" {
  from      = data.s45
  variables = { u = u + 1 }
}

data "derive" "s47" {
  from      = data.s46
  variables = { u = u + 1 }
}

data "derive" "s48" {
  from      = data.s47
  variables = { u = u + 1 }
}

data "derive" "s49" {
  from      = data.s48
  variables = { u = u + 1 }
}

data "derive" "s50" {
  from      = data.s49
  variables = { u = u + 1 }
}

data "derive" "s51" {
  from      = data.s50
  variables = { u = u + 1 }
}

data "derive" "s52" {
  from      = data.s51
  variables = { u = u + 1 }
}

data "derive" "s53" {
  from      = data.s52
  variables = { u = u + 1 }
}

data "derive" "s54" {
  from      = data.s53
  variables = { u = u + 1 }
}

data "derive" "s55" {
  from      = data.s54
  variables = { u = u + 1 }
}

data "derive" "s56" {
  from      = data.s55
  variables = { u = u + 1 }
}

data "derive" "s57" {
  from      = data.s56
  variables = { u = u + 1 }
}

data "derive" "s58" {
  from      = data.s57
  variables = { u = u + 1 }
}

data "derive" "s59" {
  from      = data.s58
  variables = { u = u + 1 }
}

data "derive" "s60" {
  from      = data.s59
  variables = { u = u + 1 }
}

data "derive" "s61" {
  from      = data.s60
  variables = { u = u + 1 }
}

data "derive" "s62" {
  from      = data.s61
  variables = { u = u + 1 }
}

data "derive" "s63" {
  from      = data.s62
  variables = { u = u + 1 }
}

data "derive" "s64" {
  from      = data.s63
  variables = { u = u + 1 }
}

data "derive" "s65" {
  from      = data.s64
  variables = { u = u + 1 }
}

data "derive" "s66" {
  from      = data.s65
  variables = { u = u + 1 }
}

data "derive" "s67" {
  from      = data.s66
  variables = { u = u + 1 }
}

data "derive" "s68" {
  from      = data.s67
  variables = { u = u + 1 }
}

data "derive" "s69" {
  from      = data.s68
  variables = { u = u + 1 }
}

data "derive" "s70" {
  from      = data.s69
  variables = { u = u + 1 }
}

data "derive" "s71" {
  from      = data.s70
  variables = { u = u + 1 }
}

data "derive" "s72" {
  from      = data.s71
  variables = { u = u + 1 }
}

data "derive" "s73" {
  from      = data.s72
  variables = { u = u + 1 }
}

data "derive" "s74" {
  from      = data.s73
  variables = { u = u + 1 }
}

data "derive" "s75" {
  from      = data.s74
  variables = { u = u + 1 }
}

data "derive" "s76" {
  from      = data.s75
  variables = { u = u + 1 }
}

data "derive" "s77" {
  from      = data.s76
  variables = { u = u + 1 }
}

data "derive" "s78" {
  from      = data.s77
  variables = { u = u + 1 }
}

data "derive" "s79" {
  from      = data.s78
  variables = { u = u + 1 }
}

data "derive" "s80" {
  from      = data.s79
  variables = { u = u + 1 }
}

data "derive" "s81" {
  from      = data.s80
  variables = { u = u + 1 }
}

data "derive" "s82" {
  from      = data.s81
  variables = { u = u + 1 }
}

data "derive" "s83" {
  from      = data.s82
  variables = { u = u + 1 }
}

data "derive" "s84" {
  from      = data.s83
  variables = { u = u + 1 }
}

data "derive" "s85" {
  from      = data.s84
  variables = { u = u + 1 }
}

data "derive" "s86" {
  from      = data.s85
  variables = { u = u + 1 }
}

data "derive" "s87" {
  from      = data.s86
  variables = { u = u + 1 }
}

data "derive" "s88" {
  from      = data.s87
  variables = { u = u + 1 }
}

data "derive" "s89" {
  from      = data.s88
  variables = { u = u + 1 }
}

data "derive" "s90" {
  from      = data.s89
  variables = { u = u + 1 }
}

data "derive" "s91" {
  from      = data.s90
  variables = { u = u + 1 }
}

data "derive" "s92" {
  from      = data.s91
  variables = { u = u + 1 }
}

data "derive" "s93" {
  from      = data.s92
  variables = { u = u + 1 }
}

data "derive" "s94" {
  from      = data.s93
  variables = { u = u + 1 }
}

data "derive" "s95" {
  from      = data.s94
  variables = { u = u + 1 }
}

data "derive" "s96" {
  from      = data.s95
  variables = { u = u + 1 }
}

data "derive" "s97" {
  from      = data.s96
  variables = { u = u + 1 }
}

data "derive" "s98" {
  from      = data.s97
  variables = { u = u + 1 }
}

data "derive" "s99" {
  from      = data.s98
  variables = { u = u + 1 }
}

data "derive" "s100" {
  from      = data.s99
  variables = { u = u + 1 }
}

data "derive" "s101" {
  from      = data.s100
  variables = { u = u + 1 }
}

data "derive" "s102" {
  from      = data.s101
  variables = { u = u + 1 }
}

data "derive" "s103" {
  from      = data.s102
  variables = { u = u + 1 }
}

data "derive" "s104" {
  from      = data.s103
  variables = { u = u + 1 }
}

data "derive" "s105" {
  from      = data.s104
  variables = { u = u + 1 }
}

data "derive" "s106" {
  from      = data.s105
  variables = { u = u + 1 }
}

data "derive" "s107" {
  from      = data.s106
  variables = { u = u + 1 }
}

data "derive" "s108" {
  from      = data.s107
  variables = { u = u + 1 }
}

data "derive" "s109" {
  from      = data.s108
  variables = { u = u + 1 }
}

data "derive" "s110" {
  from      = data.s109
  variables = { u = u + 1 }
}

data "derive" "s111" {
  from      = data.s110
  variables = { u = u + 1 }
}

data "derive" "s112" {
  from      = data.s111
  variables = { u = u + 1 }
}

data "derive" "s113" {
  from      = data.s112
  variables = { u = u + 1 }
}

data "derive" "s114" {
  from      = data.s113
  variables = { u = u + 1 }
}

data "derive" "s115" {
  from      = data.s114
  variables = { u = u + 1 }
}

data "derive" "s116" {
  from      = data.s115
  variables = { u = u + 1 }
}

data "derive" "s117" {
  from      = data.s116
  variables = { u = u + 1 }
}

data "derive" "s118" {
  from      = data.s117
  variables = { u = u + 1 }
}

data "derive" "s119" {
  from      = data.s118
  variables = { u = u + 1 }
}

data "derive" "s120" {
  from      = data.s119
  variables = { u = u + 1 }
}

data "derive" "s121" {
  from      = data.s120
  variables = { u = u + 1 }
}

data "derive" "s122" {
  from      = data.s121
  variables = { u = u + 1 }
}

data "derive" "s123" {
  from      = data.s122
  variables = { u = u + 1 }
}

data "derive" "s124" {
  from      = data.s123
  variables = { u = u + 1 }
}

data "derive" "s125" {
  from      = data.s124
  variables = { u = u + 1 }
}

data "derive" "s126" {
  from      = data.s125
  variables = { u = u + 1 }
}

data "derive" "s127" {
  from      = data.s126
  variables = { u = u + 1 }
}

data "derive" "s128" {
  from      = data.s127
  variables = { u = u + 1 }
}

data "derive" "s129" {
  from      = data.s128
  variables = { u = u + 1 }
}

data "derive" "s130" {
  from      = data.s129
  variables = { u = u + 1 }
}

data "derive" "s131" {
  from      = data.s130
  variables = { u = u + 1 }
}

data "derive" "s132" {
  from      = data.s131
  variables = { u = u + 1 }
}

data "derive" "s133" {
  from      = data.s132
  variables = { u = u + 1 }
}

data "derive" "s134" {
  from      = data.s133
  variables = { u = u + 1 }
}

data "derive" "s135" {
  from      = data.s134
  variables = { u = u + 1 }
}

data "derive" "s136" {
  from      = data.s135
  variables = { u = u + 1 }
}

data "derive" "s137" {
  from      = data.s136
  variables = { u = u + 1 }
}

data "derive" "s138" {
  from      = data.s137
  variables = { u = u + 1 }
}

data "derive" "s139" {
  from      = data.s138
  variables = { u = u + 1 }
}

data "derive" "s140" {
  from      = data.s139
  variables = { u = u + 1 }
}

data "derive" "s141" {
  from      = data.s140
  variables = { u = u + 1 }
}

data "derive" "s142" {
  from      = data.s141
  variables = { u = u + 1 }
}

data "derive" "s143" {
  from      = data.s142
  variables = { u = u + 1 }
}

data "derive" "s144" {
  from      = data.s143
  variables = { u = u + 1 }
}

data "derive" "s145" {
  from      = data.s144
  variables = { u = u + 1 }
}

data "derive" "s146" {
  from      = data.s145
  variables = { u = u + 1 }
}

data "derive" "s147" {
  from      = data.s146
  variables = { u = u + 1 }
}

data "derive" "s148" {
  from      = data.s147
  variables = { u = u + 1 }
}

data "derive" "s149" {
  from      = data.s148
  variables = { u = u + 1 }
}

data "derive" "s150" {
  from      = data.s149
  variables = { u = u + 1 }
}

data "derive" "s151" {
  from      = data.s150
  variables = { u = u + 1 }
}

data "derive" "s152" {
  from      = data.s151
  variables = { u = u + 1 }
}

data "derive" "s153" {
  from      = data.s152
  variables = { u = u + 1 }
}

data "derive" "s154" {
  from      = data.s153
  variables = { u = u + 1 }
}

data "derive" "s155" {
  from      = data.s154
  variables = { u = u + 1 }
}

data "derive" "s156" {
  from      = data.s155
  variables = { u = u + 1 }
}

data "derive" "s157" {
  from      = data.s156
  variables = { u = u + 1 }
}

data "derive" "s158" {
  from      = data.s157
  variables = { u = u + 1 }
}

data "derive" "s159" {
  from      = data.s158
  variables = { u = u + 1 }
}

data "derive" "s160" {
  from      = data.s159
  variables = { u = u + 1 }
}

data "derive" "s161" {
  from      = data.s160
  variables = { u = u + 1 }
}

data "derive" "s162" {
  from      = data.s161
  variables = { u = u + 1 }
}

data "derive" "s163" {
  from      = data.s162
  variables = { u = u + 1 }
}

data "derive" "s164" {
  from      = data.s163
  variables = { u = u + 1 }
}

data "derive" "s165" {
  from      = data.s164
  variables = { u = u + 1 }
}

data "derive" "s166" {
  from      = data.s165
  variables = { u = u + 1 }
}

data "derive" "s167" {
  from      = data.s166
  variables = { u = u + 1 }
}

data "derive" "s168" {
  from      = data.s167
  variables = { u = u + 1 }
}

data "derive" "s169" {
  from      = data.s168
  variables = { u = u + 1 }
}

data "derive" "s170" {
  from      = data.s169
  variables = { u = u + 1 }
}

data "derive" "s171" {
  from      = data.s170
  variables = { u = u + 1 }
}

data "derive" "s172" {
  from      = data.s171
  variables = { u = u + 1 }
}

data "derive" "s173" {
  from      = data.s172
  variables = { u = u + 1 }
}

data "derive" "s174" {
  from      = data.s173
  variables = { u = u + 1 }
}

data "derive" "s175" {
  from      = data.s174
  variables = { u = u + 1 }
}

data "derive" "s176" {
  from      = data.s175
  variables = { u = u + 1 }
}

data "derive" "s177" {
  from      = data.s176
  variables = { u = u + 1 }
}

data "derive" "s178" {
  from      = data.s177
  variables = { u = u + 1 }
}

data "derive" "s179" {
  from      = data.s178
  variables = { u = u + 1 }
}

data "derive" "s180" {
  from      = data.s179
  variables = { u = u + 1 }
}

data "derive" "s181" {
  from      = data.s180
  variables = { u = u + 1 }
}

data "derive" "s182" {
  from      = data.s181
  variables = { u = u + 1 }
}

data "derive" "s183" {
  from      = data.s182
  variables = { u = u + 1 }
}

data "derive" "s184" {
  from      = data.s183
  variables = { u = u + 1 }
}

data "derive" "s185" {
  from      = data.s184
  variables = { u = u + 1 }
}

data "derive" "s186" {
  from      = data.s185
  variables = { u = u + 1 }
}

data "derive" "s187" {
  from      = data.s186
  variables = { u = u + 1 }
}

data "derive" "s188" {
  from      = data.s187
  variables = { u = u + 1 }
}

data "derive" "s189" {
  from      = data.s188
  variables = { u = u + 1 }
}

data "derive" "s190" {
  from      = data.s189
  variables = { u = u + 1 }
}

data "derive" "s191" {
  from      = data.s190
  variables = { u = u + 1 }
}

data "derive" "s192" {
  from      = data.s191
  variables = { u = u + 1 }
}

data "derive" "s193" {
  from      = data.s192
  variables = { u = u + 1 }
}

data "derive" "s194" {
  from      = data.s193
  variables = { u = u + 1 }
}

data "derive" "s195" {
  from      = data.s194
  variables = { u = u + 1 }
}

data "derive" "s196" {
  from      = data.s195
  variables = { u = u + 1 }
}

data "derive" "s197" {
  from      = data.s196
  variables = { u = u + 1 }
}

data "derive" "s198" {
  from      = data.s197
  variables = { u = u + 1 }
}

data "derive" "s199" {
  from      = data.s198
  variables = { u = u + 1 }
}

output "last" {
  value = data.s199.u
}
