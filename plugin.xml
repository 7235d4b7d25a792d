<library path=".">
  <class name="Console" type="mint_ros.console.plugin.ConsolePlugin" base_class_type="rqt_gui_py::Plugin">
    <description>Answer the drone's questions, watch its map and cameras, and give it orders.</description>
    <qtgui>
      <group>
        <label>Robot Tools</label>
      </group>
      <label>MINT console</label>
      <icon type="theme">dialog-question</icon>
      <statustip>The operator's console of mint_ros.</statustip>
    </qtgui>
  </class>
</library>
